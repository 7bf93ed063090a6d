//! A throw-away certificate authority.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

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
        let (key, mut parameters) = (KeyPair::generate().unwrap(), CertificateParams::new([name.to_owned()]).unwrap());
        parameters.not_after = (std::time::SystemTime::now() + time).into();
        let certificate = parameters.signed_by(&key, &self.issuer).unwrap();
        (
            save(&self.directory, &format!("{name}.pem"), &certificate.pem()),
            save(&self.directory, &format!("{name}.key"), &key.serialize_pem()),
        )
    }
}

fn save(directory: &Path, name: &str, pem: &str) -> String {
    std::fs::write(directory.join(name), pem).unwrap();
    directory.join(name).display().to_string()
}
