//! `[generate.*]`, `[template.*]` and `[check]`: the tables that write into `${gen}`.

use std::collections::BTreeMap;

use gpukiln_base::{Text, words};
use gpukiln_compilers::{Language, Standard};
use gpukiln_toolchains::{Condition, conditional, layered};
use serde::Deserialize;

layered! {
    /// A command that writes sources.
    pub struct Generator {
        /// Leaves this table out of builds where the condition does not hold.
        pub when: Option<Condition>,
        /// Tables of these same keys, each added where its `when` holds.
        pub variant: Vec<Generator>,
        /// A list of words, which no shell reads. It may use `${input}`, `${output}`, `${inputs}`
        /// and `${outputs}`.
        pub command: Vec<Text>,
        /// Patterns of every file that it reads.
        pub inputs: Vec<Text>,
        /// Every file that it writes, relative to `${gen}`.
        pub outputs: Vec<Text>,
        /// The output that receives what the command prints.
        pub stdout: Option<Text>,
        /// Runs the command once for each input.
        pub per_input: Option<bool>,
        /// Dependencies whose programs are on the command's `PATH`.
        pub uses: Vec<Text>,
        /// Its variables, as it does not get yours.
        pub env: BTreeMap<Text, Text>,
    }
}
conditional!(Generator);

words! {
    /// How a template marks where a value goes.
    Placeholder { At = "@X@", Dollar = "${X}" }
}

layered! {
    /// A file with values filled in.
    pub struct Template {
        /// Leaves this table out of builds where the condition does not hold.
        pub when: Option<Condition>,
        /// Tables of these same keys, each added where its `when` holds.
        pub variant: Vec<Template>,
        /// The file with the placeholders.
        pub input: Option<Text>,
        /// Relative to `${gen}`. The default is the input's name without `.in`.
        pub output: Option<Text>,
        /// What each placeholder stands for.
        pub values: BTreeMap<Text, Text>,
        /// The form of the placeholders, where the file leaves a doubt.
        pub placeholders: Option<Placeholder>,
    }
}
conditional!(Template);

/// A question for the compiler, whose answer becomes a define.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Check {
    /// Leaves this table out of builds where the condition does not hold.
    pub when: Option<Condition>,
    /// Alone, the question; with another key, what to include first.
    pub header: Vec<Text>,
    /// Links, whether or not a header declares it.
    pub function: Option<Text>,
    /// Is a macro, function, variable or enumerator that `header` declares.
    pub symbol: Option<Text>,
    /// This text compiles.
    pub compiles: Option<Text>,
    /// The language to ask in. The default is C.
    pub language: Option<Language>,
    /// The standard to ask in, such as `c++17`.
    pub std: Option<Standard>,
    /// `NAME` or `NAME=VALUE`, for this question alone.
    pub defines: Vec<Text>,
    /// Folders of headers, for this question alone.
    pub include: Vec<Text>,
    /// Dependencies to ask with.
    pub uses: Vec<Text>,
    /// Names for `-l`, for a `function`.
    pub libs: Vec<Text>,
    /// The header in `${gen}` that gets the define. Without it, every source gets it.
    pub config_header: Option<Text>,
}

impl Check {
    /// C, unless something in it can only be C++.
    pub fn language(&self) -> Language {
        let is_cxx = self.std.is_some_and(|standard| standard.is_cxx)
            || self.symbol.as_ref().is_some_and(|symbol| symbol.contains("::"));
        self.language.unwrap_or(if is_cxx { Language::Cxx } else { Language::C })
    }
}

impl Generator {
    /// Whether it names this product, as in `bin.tool`.
    pub fn runs(&self, product: &str) -> bool {
        let variable = format!("${{{product}}}");
        self.command
            .iter()
            .chain(&self.inputs)
            .chain(self.env.values())
            .any(|word| word.contains(&variable))
    }
}
