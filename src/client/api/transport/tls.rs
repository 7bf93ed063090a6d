//! A connection's TLS files, and the check of an agent's certificate.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore, SignatureScheme};
use walkdir::WalkDir;
use wildmatch::WildMatch;

use crate::client::api::Result;
use crate::cluster::{Credential, Failure, FailureKind, Time};
use crate::config::Tls;
use crate::config::store::read_text;

/// A connection's TLS files, read once.
#[derive(Clone, Debug)]
pub struct Trust {
    provider: Arc<CryptoProvider>,
    roots: Arc<RootCertStore>,
    identity: Option<Arc<CertifiedKey>>,
    skip_verify: bool,
    pub credentials: Vec<Credential>,
}

fn setup(problem: String) -> Failure {
    Failure::new(FailureKind::Setup, problem)
}

fn read_pem(path: &Path, what: &str) -> Result<String> {
    read_text(path).map_err(|error| setup(format!("cannot read the {what} {}: {error}", path.display())))
}

fn certificates_in(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect()
}

fn read_authorities(tls: &Tls) -> Result<Vec<CertificateDer<'static>>> {
    let (origin, pem) = match (&tls.ca_cert, &tls.ca_path) {
        (Some(file), _) => (file, read_pem(file, "CA certificate")?),
        (None, Some(directory)) => {
            let unreadable = |error| setup(format!("cannot read the CA directory {}: {error}", directory.display()));
            let files: Vec<_> =
                WalkDir::new(directory).into_iter().collect::<std::result::Result<_, _>>().map_err(unreadable)?;
            let pems: Vec<String> =
                files.iter().filter_map(|file| read_pem(file.path(), "CA certificate").ok()).collect();
            (directory, pems.join("\n"))
        }
        (None, None) => return Ok(rustls_native_certs::load_native_certs().certs),
    };
    let found = Some(certificates_in(&pem)).filter(|found| !found.is_empty());
    found.ok_or_else(|| setup(format!("{} holds no PEM certificate; point the CA setting at one", origin.display())))
}

fn read_identity(certificate: &Path, key: &Path, provider: &CryptoProvider) -> Result<CertifiedKey> {
    let (chain, key_pem) =
        (certificates_in(&read_pem(certificate, "client certificate")?), read_pem(key, "client key")?);
    let (certificate, key) = (certificate.display(), key.display());
    let private = PrivateKeyDer::from_pem_slice(key_pem.as_bytes()).ok().filter(|_| !chain.is_empty());
    let private = private.ok_or_else(|| {
        setup(format!("{certificate} and {key} are not a PEM certificate and its unencrypted PEM key"))
    })?;
    let signer = provider.key_provider.load_private_key(private);
    let identity = CertifiedKey::new(
        chain,
        signer.map_err(|_| {
            setup(format!("{key} is no RSA key of 2048 bits or more, and no P-256, P-384, P-521 or Ed25519 key"))
        })?,
    );
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err(setup(format!("{key} is not the key of {certificate}")))
        }
        // Agents take an X.509 version 1 certificate, which rustls cannot parse.
        _ => Ok(identity),
    }
}

impl Trust {
    /// Trusts nobody, which suits a connection without TLS.
    pub fn empty() -> Self {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let roots = Arc::new(RootCertStore::empty());
        Self { provider, roots, identity: None, skip_verify: false, credentials: Vec::new() }
    }

    pub fn load(tls: &Tls) -> Result<Self> {
        let mut trust = Self { skip_verify: tls.skip_verify, ..Self::empty() };
        let authorities = read_authorities(tls)?;
        // During a rotation a CA file holds the old certificate beside the new one.
        let from_file = authorities.iter().filter(|_| tls.ca_cert.is_some());
        let described = from_file.filter_map(|der| of_certificate("our CA certificate", der));
        trust.credentials.extend(described.max_by_key(|each| each.ends));
        Arc::make_mut(&mut trust.roots).add_parsable_certificates(authorities);
        if let Some((cert, key)) = &tls.identity {
            let identity = read_identity(cert, key, &trust.provider)?;
            trust
                .credentials
                .extend(identity.cert.first().and_then(|der| of_certificate("our client certificate", der)));
            trust.identity = Some(Arc::new(identity));
        }
        Ok(trust)
    }

    fn verifier(&self, server_name: Option<&str>) -> Result<Verifier> {
        let parse = |name: &str| {
            ServerName::try_from(name.to_owned())
                .map_err(|_| setup(format!("the TLS server name {name:?} is not a host name")))
        };
        // With `auto_encrypt`, a Consul client's certificate has no other name than this.
        let is_consul_client = server_name.is_some_and(|name| WildMatch::new("client.*.consul").matches(name));
        let other_name = is_consul_client.then(|| parse("localhost")).transpose()?;
        Ok(Verifier { trust: self.clone(), server_name: server_name.map(parse).transpose()?, other_name })
    }

    /// With `server_name`, a certificate must be for that name, whatever host is dialled.
    pub fn client_config(&self, server_name: Option<&str>) -> Result<ClientConfig> {
        let verifier = self.verifier(server_name)?;
        let builder = ClientConfig::builder_with_provider(Arc::clone(&self.provider))
            .with_safe_default_protocol_versions()
            .map_err(|error| setup(format!("TLS setup failed: {error}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match &self.identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(Arc::clone(identity)))),
            None => builder.with_no_client_auth(),
        })
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    server_name: Option<ServerName<'static>>,
    other_name: Option<ServerName<'static>>,
}

type Checked<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        dialled: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        let Trust { provider, roots, skip_verify, .. } = &self.trust;
        if !skip_verify {
            let (certificate, algorithms) =
                (ParsedCertificate::try_from(end_entity)?, provider.signature_verification_algorithms);
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, algorithms.all)?;
            if self.other_name.as_ref().is_none_or(|name| verify_server_name(&certificate, name).is_err()) {
                verify_server_name(&certificate, self.server_name.as_ref().unwrap_or(dialled))?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        if self.trust.skip_verify {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, certificate, signature, &self.trust.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        if self.trust.skip_verify {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signature, &self.trust.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.trust.provider.signature_verification_algorithms.supported_schemes()
    }
}

pub fn of_certificate(name: &str, der: &[u8]) -> Option<Credential> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
    let time = |stamp: x509_parser::time::ASN1Time| Time::from_millis(stamp.timestamp().saturating_mul(1000));
    let validity = certificate.validity();
    Some(Credential {
        name: name.into(),
        is_token: false,
        began: time(validity.not_before),
        ends: time(validity.not_after),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_consul_client_may_be_certified_as_localhost() {
        let certificate = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap().cert;
        let mut trust = Trust::empty();
        Arc::make_mut(&mut trust.roots).add(certificate.der().clone()).unwrap();
        for (name, is_accepted) in
            [("client.dc1.consul", true), ("server.dc1.consul", false), ("client.east.nomad", false)]
        {
            let (verifier, dialled) = (trust.verifier(Some(name)).unwrap(), "10.0.0.1".try_into().unwrap());
            let outcome = verifier.verify_server_cert(certificate.der(), &[], &dialled, &[], UnixTime::now());
            assert_eq!(outcome.is_ok(), is_accepted, "{name}");
        }
    }
}
