//! RSA PKCS#1 v1.5 with SHA-256, under a PEM certificate or public key.

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, SubjectPublicKeyInfoDer};
use webpki::ring::RSA_PKCS1_2048_8192_SHA256;
use webpki::{EndEntityCert, RawPublicKeyEntity};

use super::hmac::Encoding;
use super::{Failure, matched};

pub fn verify(pem: &str, message: &[u8], base64_signature: &str) -> Result<(), Failure> {
    let unusable = || Failure::UnusableKey("a PEM certificate or public key");
    let key = match CertificateDer::from_pem_slice(pem.as_bytes()) {
        Ok(certificate) => EndEntityCert::try_from(&certificate).map_err(|_| unusable())?.subject_public_key_info(),
        Err(_) => SubjectPublicKeyInfoDer::from_pem_slice(pem.as_bytes()).map_err(|_| unusable())?,
    };
    let key = RawPublicKeyEntity::try_from(&key).map_err(|_| unusable())?;
    let signature = Encoding::Base64.decode(base64_signature);
    let signature = signature.ok_or_else(|| Failure::malformed("the signature is not base64"))?;
    matched(key.verify_signature(RSA_PKCS1_2048_8192_SHA256, message, &signature).is_ok())
}
