//! Values with a short form. Serde's untagged enums would lose both places and precise errors.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// A version, or a table that says more.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(untagged, inline))]
pub enum TextOr<T> {
    #[cfg_attr(feature = "schema", schemars(with = "crate::Minimum"))]
    Text(String),
    Table(T),
}

/// `true` or `false`, or a list that says which.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(untagged, inline))]
pub enum FlagOr {
    Flag(bool),
    List(Vec<String>),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Shape<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Shape<T> {
            type Value = TextOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a table")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(table)).map(TextOr::Table)
            }
        }

        input.deserialize_any(Shape(PhantomData))
    }
}

impl<'de> Deserialize<'de> for FlagOr {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Shape;

        impl<'de> Visitor<'de> for Shape {
            type Value = FlagOr;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`true`, `false` or a list")
            }

            fn visit_bool<E: Error>(self, flag: bool) -> Result<FlagOr, E> {
                Ok(FlagOr::Flag(flag))
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<FlagOr, E> {
                Ok(text.parse().map_or_else(|_| FlagOr::List(vec![text.to_owned()]), FlagOr::Flag))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<FlagOr, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(FlagOr::List)
            }
        }

        input.deserialize_any(Shape)
    }
}
