//! The encoding of gpukiln's own disposable records: compact, and behind a checksum, so that a
//! truncated or damaged one reads as absent and never as something else.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_stdvec(value).expect("records hold only plain data");
    bytes.extend(blake3::hash(&bytes).as_bytes());
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (body, checksum) = bytes.split_last_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(body) == *checksum).then(|| postcard::from_bytes(body).ok())?
}
