//! The condition language of variants, dependency recipes, fixes and the matrix.

use std::fmt;

use gpukiln_base::{Arch, Located, Os, Requirement, Result, Text, suggest};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

use crate::device::CudaCompiler;
use crate::facts::{Facts, Source};

/// The things with a version that a toolchain can have. Any other is a dependency.
pub const TOOLS: &[&str] = &["cuda", "gcc", "clang", "apple-clang", "glibc", "macos"];

/// A table whose keys must all hold. The empty one always does.
#[derive(Clone, Debug, Default)]
pub struct Condition(Vec<Test>);

/// Declares [`Test`], so that the reader, the schema and the suggestions have one list of keys.
macro_rules! tests {
    ($(#[doc = $doc:literal] $key:literal => $variant:ident($type:ty),)+) => {
        #[derive(Clone, Debug)]
        enum Test {
            $(#[doc = $doc] $variant($type),)+
            /// Any other key.
            Version(Text, Located<Result<Requirement, String>>),
        }

        const KEYS: &[&str] = &[$($key),+];

        impl Test {
            fn read<'de, A: MapAccess<'de>>(key: Text, table: &mut A) -> Result<Self, A::Error> {
                Ok(match key.as_str() {
                    $($key => Self::$variant(table.next_value()?),)+
                    // A bad value waits for `validate`: a misspelt key is the likelier fault.
                    _ => {
                        let parts: Located<Vec<String>> = table.next_value()?;
                        Self::Version(key, parts.with(parts.join(", ").parse()))
                    }
                })
            }

            #[cfg(feature = "schema")]
            fn schemas(
                generator: &mut schemars::SchemaGenerator,
            ) -> Vec<(&'static str, &'static str, schemars::Schema)> {
                vec![$(($key, $doc.trim(), generator.subschema_for::<$type>())),+]
            }
        }
    };
}

tests! {
    /// The results are for one of these systems.
    "os" => Os(Vec<Os>),
    /// The results are for one of these processors.
    "arch" => Arch(Vec<Arch>),
    /// The machine that builds has one of these systems.
    "host" => Host(Vec<Os>),
    /// Whether the results are for another system or processor than the machine that builds.
    "cross" => Cross(bool),
    /// The toolchain comes from here.
    "source" => Source(Source),
    /// There is a CUDA toolkit, and this compiles for it.
    "cuda-compiler" => CudaCompiler(CudaCompiler),
    /// The build has this profile, or one that inherits from it.
    "profile" => Profile(Text),
    /// The target is one of these.
    "target" => Target(Vec<Text>),
    /// All of these features are on.
    "feature" => Features(Vec<Text>),
    /// All of these tools or dependencies are there, as in `has = "cuda"`.
    "has" => Has(Vec<Text>),
    /// One of these conditions holds.
    "any" => Any(Vec<Condition>),
    /// All of these conditions hold.
    "all" => All(Vec<Condition>),
    /// This condition does not hold.
    "not" => Not(Condition),
}

/// The names that a condition may use.
pub struct Vocabulary {
    /// `None` in a recipe, which serves many projects and so may name any feature.
    pub features: Option<Vec<String>>,
    /// The same for profiles.
    pub profiles: Option<Vec<String>>,
    pub dependencies: Vec<String>,
    pub targets: Vec<String>,
}

impl Test {
    fn holds(&self, facts: &Facts) -> bool {
        match self {
            Self::Os(any) => any.contains(&facts.platform.os),
            Self::Arch(any) => any.contains(&facts.platform.arch),
            Self::Host(any) => any.contains(&facts.host.os),
            Self::Cross(is_cross) => (facts.platform != facts.host) == *is_cross,
            Self::Source(source) => facts.source == *source,
            Self::CudaCompiler(it) => facts.cuda().is_some() && facts.cuda_compiler == *it,
            Self::Profile(profile) => facts.profile.names.contains(profile),
            Self::Target(any) => any.iter().any(|target| facts.is_target(target)),
            Self::Features(all) => all.iter().all(|feature| facts.features.contains(&**feature)),
            Self::Has(all) => all.iter().all(|name| facts.version(name).is_some()),
            Self::Version(name, requirement) => {
                (facts.version(name).zip(requirement.as_ref().ok()))
                    .is_some_and(|(version, requirement)| requirement.matches(version))
            }
            Self::Any(any) => any.iter().any(|condition| condition.holds(facts)),
            Self::All(all) => all.iter().all(|condition| condition.holds(facts)),
            Self::Not(condition) => !condition.holds(facts),
        }
    }
}

impl Condition {
    pub fn holds(&self, facts: &Facts) -> bool {
        self.0.iter().all(|test| test.holds(facts))
    }

    /// The tools and dependencies whose presence or version this asks about.
    pub fn subjects(&self) -> Vec<&Text> {
        let subjects = self.leaves().into_iter().flat_map(|test| match test {
            Test::Has(names) => names.as_slice(),
            Test::Version(name, _) => std::slice::from_ref(name),
            _ => &[],
        });
        subjects.collect()
    }

    /// Whether some choice of features, profile and versions could make this hold on the target of
    /// `facts`. A lock entry covers everything that may.
    pub fn may_hold(&self, facts: &Facts) -> bool {
        self.may_be(true, facts)
    }

    fn may_be(&self, wanted: bool, facts: &Facts) -> bool {
        let may_be = |test: &Test| match test {
            Test::Features(_) | Test::Profile(_) => true,
            Test::Has(names) if names.iter().any(|name| !TOOLS.contains(&name.as_str())) => true,
            Test::Version(name, _)
                if facts.version(name).is_some() || !TOOLS.contains(&name.as_str()) =>
            {
                true
            }
            Test::Any(inner) => {
                combine(wanted, inner.iter().map(|inner| inner.may_be(wanted, facts)))
            }
            Test::All(inner) => {
                combine(!wanted, inner.iter().map(|inner| inner.may_be(wanted, facts)))
            }
            Test::Not(inner) => inner.may_be(!wanted, facts),
            fixed => fixed.holds(facts) == wanted,
        };
        fn combine(one_is_enough: bool, mut parts: impl Iterator<Item = bool>) -> bool {
            if one_is_enough { parts.any(|part| part) } else { parts.all(|part| part) }
        }
        combine(!wanted, self.0.iter().map(may_be))
    }

    /// Refuses a misspelt name, which would otherwise make the condition silently false.
    pub fn validate(&self, known: &Vocabulary) -> Result<()> {
        let subjects =
            || TOOLS.iter().copied().chain(known.dependencies.iter().map(String::as_str));
        let among = |names: &[Text], what: &str, known: Vec<&str>| {
            let stranger = names.iter().find(|name| !known.contains(&name.as_str()));
            stranger.map_or(Ok(()), |name| Err(name.unknown(what, known)))
        };
        for test in self.leaves() {
            match (test, &known.features) {
                (Test::Features(names), Some(features)) => {
                    among(names, "feature", features.iter().map(String::as_str).collect())?;
                }
                (Test::Profile(name), _) => {
                    if let Some(known) = known.profiles.as_ref().filter(|it| !it.contains(name)) {
                        return Err(name.unknown("profile", known));
                    }
                }
                (Test::Target(names), _) => {
                    among(names, "target", known.targets.iter().map(String::as_str).collect())?;
                }
                (Test::Has(names), _) => among(names, "tool or dependency", subjects().collect())?,
                (Test::Version(name, _), _) if !subjects().any(|known| known == **name) => {
                    let hint = suggest(name, KEYS.iter().copied().chain(subjects()));
                    return Err(name.error(format!("unknown condition key `{name}`")).hint(hint));
                }
                (Test::Version(_, requirement), _) => {
                    requirement.as_ref().map_err(|message| requirement.error(message))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn leaves(&self) -> Vec<&Test> {
        let leaves = self.0.iter().flat_map(|test| match test {
            Test::Any(inner) | Test::All(inner) => inner.iter().flat_map(Self::leaves).collect(),
            Test::Not(inner) => inner.leaves(),
            leaf => vec![leaf],
        });
        leaves.collect()
    }
}

impl<'de> Deserialize<'de> for Condition {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Table;

        impl<'de> Visitor<'de> for Table {
            type Value = Condition;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a condition such as `{ os = \"linux\" }`")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Condition, A::Error> {
                let mut tests = Vec::new();
                while let Some(key) = table.next_key::<Text>()? {
                    tests.push(Test::read(key, &mut table)?);
                }
                Ok(Condition(tests))
            }
        }

        input.deserialize_map(Table)
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Condition {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Condition".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let version = generator.subschema_for::<Vec<Requirement>>();
        let about =
            "It is there and its version fits, as in `>=12.4, <13`. A bare version is a prefix.";
        let tools = TOOLS.iter().map(|tool| (*tool, about, version.clone()));
        let mut properties = serde_json::Map::new();
        for (key, description, mut schema) in Test::schemas(generator).into_iter().chain(tools) {
            schema.insert("description".into(), description.into());
            properties.insert(key.into(), schema.into());
        }
        // Which other keys there are depends on the project's dependencies. The pattern still
        // catches most misspelt ones, whose values are words.
        let requirement = serde_json::json!({
            "type": ["string", "number"],
            "pattern": "^ *[0-9<>=^~*]",
        });
        schemars::json_schema!({
            "description": "A table whose keys must all hold. A dependency's name asks for its version.",
            "type": "object",
            "properties": properties,
            "additionalProperties": { "type": "array", "items": requirement },
        })
    }
}

#[cfg(test)]
mod tests {
    use gpukiln_base::Document;
    use proptest::prelude::*;

    use super::*;

    fn holds(condition: &str) -> bool {
        let mut facts = Facts::sample(&[("gcc", "13.4"), ("cuda", "12.9.86")]);
        facts.features.insert("mpi".into());
        Document::new("test", condition).parse::<Condition>().unwrap().holds(&facts)
    }

    #[test]
    fn all_keys_must_hold() {
        assert!(holds("os = 'linux'\nhas = 'cuda'\ngcc = '>=13'\nfeature = 'mpi'\ncuda = 12.9"));
        assert!(!holds("os = 'linux'\ncuda = 12.90"));
        assert!(!holds("clang = '*'"));
        assert!(!holds("feature = ['mpi', 'openmp']"));
    }

    /// A condition as an inline table, and whether it holds.
    fn conditions() -> impl Strategy<Value = (String, bool)> {
        let leaves = [("{ os = 'linux' }", true), ("{ gcc = '<13' }", false), ("{}", true)];
        let leaf =
            prop::sample::select(leaves.map(|(text, holds)| (text.to_owned(), holds)).to_vec());
        leaf.prop_recursive(5, 32, 3, |inner| {
            (prop::collection::vec(inner, 1..3), 0..3).prop_map(|(parts, operator)| {
                let list = parts.iter().map(|part| part.0.as_str()).collect::<Vec<_>>().join(", ");
                match operator {
                    0 => (format!("{{ not = {} }}", parts[0].0), !parts[0].1),
                    1 => (format!("{{ any = [{list}] }}"), parts.iter().any(|part| part.1)),
                    _ => (format!("{{ all = [{list}] }}"), parts.iter().all(|part| part.1)),
                }
            })
        })
    }

    proptest! {
        #[test]
        fn nesting_follows_boolean_logic((text, expected) in conditions()) {
            prop_assert_eq!(holds(&format!("all = {text}")), expected);
        }

        #[test]
        fn a_damaged_condition_is_read_or_refused_with_a_place(
            (mut text, _) in conditions(),
            at: prop::sample::Index,
            noise in "[]\\[{}=,.'\" a1é]{1,3}",
        ) {
            text.insert_str(at.index(text.len()), &noise);
            let known = Vocabulary { features: None, profiles: None, dependencies: vec![], targets: vec![] };
            let read = Document::new("test", &format!("all = {text}")).parse::<Condition>();
            if let Err(error) = read.and_then(|condition| condition.validate(&known)) {
                prop_assert!(error.to_string().contains("--> test:1:"), "{error}");
            }
        }
    }
}
