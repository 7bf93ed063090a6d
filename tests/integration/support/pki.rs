//! A throw-away certificate authority.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SigningKey};

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    directory: PathBuf,
    pub certificate: String,
}

impl Authority {
    pub fn new(directory: &Path) -> Self {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(DnType::CommonName, "test authority");
        let issuer = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
        let certificate = save(directory, "ca.pem", &issuer.pem());
        Self { issuer, directory: directory.to_owned(), certificate }
    }

    /// The paths of a certificate for `name`, and of its key.
    pub fn issue(&self, name: &str) -> (String, String) {
        self.issue_for(name, Duration::from_hours(24 * 365))
    }

    /// One that is decades old, and valid for `time` from now.
    pub fn issue_for(&self, name: &str, time: Duration) -> (String, String) {
        self.sign(name, time, &KeyPair::generate().unwrap())
    }

    pub fn sign(&self, name: &str, time: Duration, key: &KeyPair) -> (String, String) {
        let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
        parameters.not_after = (std::time::SystemTime::now() + time).into();
        let certificate = parameters.signed_by(key, &self.issuer).unwrap();
        (
            save(&self.directory, &format!("{name}.pem"), &certificate.pem()),
            save(&self.directory, &format!("{name}.key"), &key.serialize_pem()),
        )
    }

    /// An X.509 version 1 certificate, as `openssl x509 -req` used to make by default.
    pub fn issue_version_1(&self) -> (String, String) {
        let (certificate, key) = self.issue("old");
        let pem = std::fs::read(&certificate).unwrap();
        let pem = x509_parser::pem::parse_x509_pem(&pem).unwrap().1;
        let parsed = pem.parse_x509().unwrap();
        let element = |tag: u8, content: &[u8]| match u16::try_from(content.len()).unwrap().to_be_bytes() {
            [0, length @ ..0x80] => [&[tag, length], content].concat(),
            [0, length] => [&[tag, 0x81, length], content].concat(),
            [high, low] => [&[tag, 0x82, high, low], content].concat(),
        };
        let algorithm = element(0x30, &element(6, parsed.signature_algorithm.algorithm.as_bytes()));
        let validity = element(0x30, &[b"200101000000Z", b"491231000000Z"].map(|time| element(0x17, time)).concat());
        let fields = [
            &[2, 1, 1],
            &*algorithm,
            parsed.issuer().as_raw(),
            &validity,
            parsed.subject().as_raw(),
            parsed.public_key().raw,
        ];
        let signed = element(0x30, &fields.concat());
        let signature = element(3, &[vec![0], self.issuer.key().sign(&signed).unwrap()].concat());
        let der = BASE64_STANDARD.encode(element(0x30, &[signed, algorithm, signature].concat()));
        (
            save(
                &self.directory,
                "old.pem",
                &format!("-----BEGIN CERTIFICATE-----\n{der}\n-----END CERTIFICATE-----\n"),
            ),
            key,
        )
    }
}

fn save(directory: &Path, name: &str, pem: &str) -> String {
    std::fs::write(directory.join(name), pem).unwrap();
    directory.join(name).display().to_string()
}
