//! TLS settings, from PEM files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::app::{Located, Problem};

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

const HAS_VERSIONS: &str = "ring supports the default versions";

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with only a C compiler"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(super) fn server(
    base: &Path,
    certificate: &Located<PathBuf>,
    key: &Located<PathBuf>,
) -> Result<Arc<ServerConfig>, Problem> {
    let chain = certificates(base, certificate)?;
    let secret = PrivateKeyDer::from_pem_file(base.join(&key.value)).map_err(|error| {
        key.error(format!(
            "cannot read a PEM private key from this file: {error}"
        ))
    })?;
    let builder = ServerConfig::builder_with_provider(provider());
    let builder = builder
        .with_safe_default_protocol_versions()
        .expect(HAS_VERSIONS)
        .with_no_client_auth();
    let config = builder.with_single_cert(chain, secret);
    config
        .map(Arc::new)
        .map_err(|error| key.error(format!("this key does not serve the certificate: {error}")))
}

/// Trusts the certificates in `ca`, or else the system's.
pub(super) fn client(base: &Path, ca: Option<&Located<PathBuf>>) -> Result<ClientConfig, Problem> {
    let roots = match ca {
        None => Arc::clone(&SYSTEM_ROOTS),
        Some(ca) => {
            let mut roots = RootCertStore::empty();
            for certificate in certificates(base, ca)? {
                roots.add(certificate).map_err(|error| ca.error(error))?;
            }
            Arc::new(roots)
        }
    };
    let builder = ClientConfig::builder_with_provider(provider());
    let builder = builder
        .with_safe_default_protocol_versions()
        .expect(HAS_VERSIONS);
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

fn certificates(
    base: &Path,
    file: &Located<PathBuf>,
) -> Result<Vec<CertificateDer<'static>>, Problem> {
    let read = CertificateDer::pem_file_iter(base.join(&file.value))
        .and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match read {
        Ok(chain) if chain.is_empty() => Err(file.error("this file has no PEM certificate")),
        read => read
            .map_err(|error| file.error(format!("cannot read this file's certificates: {error}"))),
    }
}
