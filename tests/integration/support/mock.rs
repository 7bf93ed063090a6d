//! A loopback relay that counts requests, forges answers and breaks connections.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// An answer that ends in this repeats it until the client hangs up.
pub const ENDLESS: &[u8] = b"and so on ";

#[derive(Default)]
pub struct Script {
    /// A text in a request, and the whole answer to it. The first match wins.
    pub forged: Vec<(String, Vec<u8>)>,
    /// A request whose answer is forged still reaches the upstream.
    pub forwards_forged: bool,
    pub refusing: bool,
    /// A text in a request, and how long such a request is held back.
    pub delayed: Option<(&'static str, Duration)>,
    /// Every request's head, with any body that came in the same packet.
    pub requests: Vec<String>,
    open: Vec<TcpStream>,
}

pub struct Relay {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

pub fn answer(status: &str, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\n\r\n", body.as_ref().len());
    [head.as_bytes(), body.as_ref()].concat()
}

impl Relay {
    /// In front of `upstream`, an `http://` address.
    pub fn to(upstream: &str) -> Self {
        let upstream = upstream.trim_start_matches("http://").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { url: format!("http://{}", listener.local_addr().unwrap()), script: Arc::default() };
        let script = Arc::clone(&relay.script);
        std::thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok).filter(|_| !script.lock().unwrap().refusing) {
                script.lock().unwrap().open.push(client.try_clone().unwrap());
                let (script, upstream) = (Arc::clone(&script), upstream.clone());
                std::thread::spawn(move || drop(serve(client, &upstream, &script)));
            }
        });
        relay
    }

    /// With nothing behind it: every request gets `answer`.
    pub fn always(answer: Vec<u8>) -> Self {
        let relay = Self::to("");
        relay.forge("", answer);
        relay
    }

    pub fn script(&self) -> std::sync::MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    pub fn forge(&self, on: &str, answer: Vec<u8>) {
        self.script().forged.push((on.to_owned(), answer));
    }

    /// Drops every open connection.
    pub fn cut(&self) {
        self.script().open.drain(..).for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
    }
}

/// A CONNECT and SOCKS5 proxy that takes every connection to `upstream`, and lists what each asked for and sent first.
pub fn tunnel_to(upstream: &str) -> (String, Arc<Mutex<Vec<[String; 2]>>>) {
    let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), upstream.to_owned());
    let (address, asked) = (listener.local_addr().unwrap().to_string(), Arc::new(Mutex::new(Vec::new())));
    let targets = Arc::clone(&asked);
    std::thread::spawn(move || {
        for mut client in listener.incoming().map_while(Result::ok) {
            let mut buffer = [0; 4096];
            let Ok(mut count) = client.read(&mut buffer) else { continue };
            let reply: &[u8] = if buffer[0] == 5 {
                count = client.write_all(&[5, 0]).and_then(|()| client.read(&mut buffer)).unwrap_or(0);
                &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]
            } else {
                b"HTTP/1.1 200 OK\r\n\r\n"
            };
            let target = String::from_utf8_lossy(&buffer[..count]).into_owned();
            let (server, _) = (TcpStream::connect(&upstream).unwrap(), client.write_all(reply));
            count = client.peek(&mut buffer).unwrap_or(0);
            targets.lock().unwrap().push([target, String::from_utf8_lossy(&buffer[..count]).into_owned()]);
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || drop((std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both))));
            std::thread::spawn(move || std::io::copy(&mut &server, &mut &client));
        }
    });
    (address, asked)
}

fn serve(mut client: TcpStream, upstream: &str, script: &Mutex<Script>) -> std::io::Result<()> {
    let mut server: Option<TcpStream> = None;
    let mut buffer = vec![0; 65_536];
    client.set_nodelay(true)?;
    while let Ok(count @ 1..) = client.read(&mut buffer) {
        let request = String::from_utf8_lossy(&buffer[..count]).into_owned();
        let forged = script.lock().unwrap().forged.iter().find(|(on, _)| request.contains(on)).cloned();
        let delayed = script.lock().unwrap().delayed.filter(|(on, _)| request.contains(on));
        std::thread::sleep(delayed.map(|(_, delay)| delay).unwrap_or_default());
        script.lock().unwrap().requests.push(request);
        if let Some((_, answer)) = forged {
            if script.lock().unwrap().forwards_forged {
                let mut own = TcpStream::connect(upstream)?;
                own.write_all(&buffer[..count]).and_then(|()| own.read_exact(&mut [0]))?;
            }
            client.write_all(&answer)?;
            while answer.ends_with(ENDLESS) && client.write_all(&ENDLESS.repeat(8192)).is_ok() {}
            continue;
        }
        if server.is_none() {
            let connection = TcpStream::connect(upstream).inspect_err(|_| drop(client.shutdown(Shutdown::Both)))?;
            let (mut from, mut to) = (connection.try_clone()?, client.try_clone()?);
            std::thread::spawn(move || drop((std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both))));
            server = Some(connection);
        }
        server.as_mut().unwrap().write_all(&buffer[..count])?;
    }
    server.map_or(Ok(()), |server| server.shutdown(Shutdown::Both))
}
