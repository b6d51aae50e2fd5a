//! A serde deserializer over parsed TOML. Unlike the `toml` crate's own, it accepts values as people
//! type them, suggests the nearest key, and tells [`Located`] which file it is in.
//!
//! `export/schema.rs` has to allow whatever this accepts.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Document, Located, Place};
use crate::error::{Error, Result};

const LOCATED: &str = "$gpukiln::Located";

thread_local! {
    /// Serde has no channel for anything but data, so a value's place reaches `Located` through here.
    static PLACE: Cell<Option<Place>> = const { Cell::new(None) };
}

pub fn read<T: DeserializeOwned>(
    document: &Arc<Document>,
    root: Spanned<DeValue<'_>>,
) -> Result<T> {
    Node { document, value: root }.read(T::deserialize)
}

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::invalid(message.to_string())
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("key", key, known)
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", value, known)
    }

    fn missing_field(key: &'static str) -> Self {
        Self::invalid(format!("`{key}` is missing")).hint(format!("add `{key}` here"))
    }
}

struct Node<'de> {
    document: &'de Arc<Document>,
    value: Spanned<DeValue<'de>>,
}

impl Node<'_> {
    fn place(&self) -> Place {
        self.document.place(self.value.span())
    }

    /// Runs `reader`, and blames this node for an error that no inner one has claimed.
    fn read<T>(self, reader: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        let (document, span) = (self.document, self.value.span());
        reader(self).map_err(|error| match error.is_located() {
            true => error,
            false => error.at(&document.place(span)),
        })
    }

    fn expected(&self, what: &str) -> Error {
        let found = self.value.get_ref().type_str();
        let article = if found.starts_with(['a', 'i']) { "an" } else { "a" };
        Error::invalid(format!("expected {what}, found {article} {found}")).at(&self.place())
    }
}

/// Hands items to serde as nodes, so that errors from `try_from` and `FromStr` are located too.
struct Items<'de, I>(&'de Arc<Document>, I);

impl<'de, I: Iterator<Item = Spanned<DeValue<'de>>>> de::SeqAccess<'de> for Items<'de, I> {
    type Error = Error;

    fn next_element_seed<S: de::DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>> {
        let node = self.1.next().map(|value| Node { document: self.0, value });
        node.map(|node| node.read(|node| seed.deserialize(node))).transpose()
    }
}

struct Entries<'de> {
    document: &'de Arc<Document>,
    entries: <DeTable<'de> as IntoIterator>::IntoIter,
    value: Option<Spanned<DeValue<'de>>>,
}

impl<'de> de::MapAccess<'de> for Entries<'de> {
    type Error = Error;

    fn next_key_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some((key, value)) = self.entries.next() else { return Ok(None) };
        self.value = Some(value);
        let key = Spanned::new(key.span(), DeValue::String(key.into_inner()));
        Node { document: self.document, value: key }.read(|node| seed.deserialize(node)).map(Some)
    }

    fn next_value_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let value = self.value.take().expect("serde asks for a key before its value");
        Node { document: self.document, value }.read(|node| seed.deserialize(node))
    }
}

impl<'de> Deserializer<'de> for Node<'de> {
    type Error = Error;

    /// A number arrives as its text here, since a reader that takes several shapes wants a version.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value.get_ref() {
            DeValue::Boolean(_) => self.deserialize_bool(visitor),
            DeValue::Array(_) => self.deserialize_seq(visitor),
            DeValue::Table(_) => self.deserialize_map(visitor),
            _ => self.deserialize_string(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value.get_ref() {
            DeValue::Boolean(value) => visitor.visit_bool(*value),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let number = match self.value.get_ref() {
            DeValue::Integer(number) => u64::from_str_radix(number.as_str(), number.radix()).ok(),
            DeValue::String(text) => text.trim().parse().ok(),
            _ => None,
        };
        visitor.visit_u64(number.ok_or_else(|| self.expected("a whole number, 0 or more"))?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value.get_ref() {
            DeValue::String(text) => visitor.visit_str(text),
            DeValue::Array(_) | DeValue::Table(_) => Err(self.expected("a string")),
            _ => visitor.visit_str(&self.document.text[self.value.span()]),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_string(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        if name == LOCATED {
            PLACE.set(Some(self.place()));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let span = self.value.span();
        match self.value.into_inner() {
            DeValue::Array(items) => visitor.visit_seq(Items(self.document, items.into_iter())),
            // As one word, `-DA=1 -DB=2` would silently define A as `1 -DB=2`.
            DeValue::String(text) if text.starts_with('-') && text.contains(" -") => {
                let words: Vec<&str> = text.split_whitespace().collect();
                Err(Error::invalid(format!("`{text}` could be one word or several"))
                    .hint(format!("write `{words:?}`, or for one word `[{text:?}]`")))
            }
            one => visitor.visit_seq(Items(self.document, [Spanned::new(span, one)].into_iter())),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (document, span) = (self.document, self.value.span());
        match self.value.into_inner() {
            DeValue::Table(table) => {
                visitor.visit_map(Entries { document, entries: table.into_iter(), value: None })
            }
            other => Err(Node { document, value: Spanned::new(span, other) }.expected("a table")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(String::deserialize(self)?.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct
        identifier ignored_any
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Locate<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Locate<T> {
            type Value = Located<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a value")
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(
                self,
                input: D,
            ) -> Result<Located<T>, D::Error> {
                let place = PLACE.take();
                Ok(Located { value: T::deserialize(input)?, place })
            }
        }

        input.deserialize_newtype_struct(LOCATED, Locate(PhantomData))
    }
}
