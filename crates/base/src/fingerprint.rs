//! Hashes that name things. What goes into one has a defined encoding, never a `Debug` text.

use serde::Serialize;

/// The hash of a file's content, or of anything else that names a result.
pub type Digest = blake3::Hash;

/// Hashes a sequence of values so that `["ab", "c"]` and `["a", "bc"]` differ.
#[derive(Clone, Default)]
pub struct Fingerprint(Vec<u8>);

impl Fingerprint {
    /// One that takes a command line without growing.
    pub fn roomy() -> Self {
        Self(Vec::with_capacity(1000))
    }

    pub fn add(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend((value.as_ref().len() as u64).to_le_bytes());
        self.0.extend(value.as_ref());
        self
    }

    pub fn add_all(&mut self, values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> &mut Self {
        let count = values.into_iter().map(|value| _ = self.add(value)).count();
        self.add((count as u64).to_le_bytes())
    }

    /// Adds structured data, in postcard's encoding.
    pub fn add_value(&mut self, value: &impl Serialize) -> &mut Self {
        self.add(postcard::to_stdvec(value).expect("only plain data is hashed"))
    }

    pub fn finish(&self) -> Digest {
        blake3::hash(&self.0)
    }

    /// Enough of the hash to name a folder by.
    pub fn short(&self) -> String {
        self.finish().to_hex()[..16].to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_one_value_ends_is_part_of_the_hash() {
        let lists = |first: &[&str], second: &[&str]| {
            Fingerprint::default().add_all(first).add_all(second).finish()
        };
        assert_ne!(lists(&["ab", "c"], &[]), lists(&["a", "bc"], &[]));
        assert_ne!(lists(&["a", "b"], &[]), lists(&["a"], &["b"]));
    }

    /// Folders on users' machines are named by it.
    #[test]
    fn the_encoding_is_fixed() {
        let mut fingerprint = Fingerprint::default();
        fingerprint.add("ab").add_value(&(Some(300_u32), "c"));
        assert_eq!(fingerprint.0, b"\x02\0\0\0\0\0\0\0ab\x05\0\0\0\0\0\0\0\x01\xac\x02\x01c");
    }
}
