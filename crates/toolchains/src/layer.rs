//! How a variant, or a recipe that extends another, adds to what is beneath it.

use std::collections::BTreeMap;

use crate::condition::Condition;
use crate::facts::Facts;

/// Lists grow, tables merge, and single values are replaced.
pub trait Layer {
    fn add(&mut self, top: &Self);
}

impl<T: Clone> Layer for Vec<T> {
    fn add(&mut self, top: &Self) {
        self.extend_from_slice(top);
    }
}

impl<T: Clone> Layer for Option<T> {
    fn add(&mut self, top: &Self) {
        if top.is_some() {
            self.clone_from(top);
        }
    }
}

impl<K: Ord + Clone, V: Clone> Layer for BTreeMap<K, V> {
    fn add(&mut self, top: &Self) {
        for (key, value) in top {
            // Removing first lets the key's own place move to the top layer too.
            self.remove(key);
            self.insert(key.clone(), value.clone());
        }
    }
}

/// Declares a table whose keys are all optional and layer one by one. Their doc comments are what
/// an editor shows for them.
#[macro_export]
macro_rules! layered {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)+
        }

        impl $crate::Layer for $name {
            fn add(&mut self, top: &Self) {
                $($crate::Layer::add(&mut self.$field, &top.$field);)+
            }
        }
    };
}

/// A table with a `when` and with `[[variant]]` tables of its own kind.
pub trait Conditional: Layer + Default {
    fn when(&self) -> Option<&Condition>;
    fn variants(&self) -> &[Self];

    /// This table and all variants below it, whatever their conditions.
    fn layers(&self) -> Vec<&Self> {
        self.layers_where(&|_| true)
    }

    fn layers_where(&self, keep: &dyn Fn(&Condition) -> bool) -> Vec<&Self> {
        if !self.when().is_none_or(keep) {
            return vec![];
        }
        let variants = self.variants().iter().flat_map(|variant| variant.layers_where(keep));
        std::iter::once(self).chain(variants).collect()
    }

    /// This table with the variants that hold added to it; `None` if its own condition fails.
    fn select(&self, facts: &Facts) -> Option<Self> {
        let layers = self.layers_where(&|when| when.holds(facts));
        let mut sum = (!layers.is_empty()).then(Self::default)?;
        layers.into_iter().for_each(|layer| sum.add(layer));
        Some(sum)
    }
}

/// Implements [`Conditional`] for a table with the fields `when` and `variant`.
#[macro_export]
macro_rules! conditional {
    ($name:ident) => {
        impl $crate::Conditional for $name {
            fn when(&self) -> Option<&$crate::Condition> {
                self.when.as_ref()
            }

            fn variants(&self) -> &[Self] {
                &self.variant
            }
        }
    };
}
