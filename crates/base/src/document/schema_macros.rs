//! JSON schemas for types that are too small to be given a name in one.

/// The body of such a type's `JsonSchema` impl.
#[cfg(feature = "schema")]
#[macro_export]
macro_rules! inline_schema {
    (|$generator:pat_param| $schema:expr) => {
        fn inline_schema() -> bool {
            true
        }

        fn schema_name() -> std::borrow::Cow<'static, str> {
            std::any::type_name::<Self>().into()
        }

        fn json_schema(
            $generator: &mut $crate::schemars::SchemaGenerator,
        ) -> $crate::schemars::Schema {
            $schema
        }
    };
}

/// Gives a type this schema, where schemas are built. The caller needs no feature of its own.
#[cfg(feature = "schema")]
#[macro_export]
macro_rules! fixed_schema {
    ($type:ty, $json:tt) => {
        impl $crate::schemars::JsonSchema for $type {
            $crate::inline_schema!(|_| $crate::schemars::json_schema!($json));
        }
    };
}

#[cfg(not(feature = "schema"))]
#[macro_export]
macro_rules! fixed_schema {
    ($type:ty, $json:tt) => {};
}
