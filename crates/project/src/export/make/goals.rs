//! `all`, `install` and `clean`.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Result, files};
use gpukiln_compilers::render::{self, words};
use indexmap::IndexSet;

use super::rules::{printing, quiet};
use super::{Writer, escape};
use crate::export::consumer;
use crate::plan::{Content, PlannedStep};

/// In the files for other builds, `install` puts the folders of outside libraries in its place.
const SEARCH: &str = "@LIBRARY_FOLDERS@";

/// `.` stands for the build folder itself.
const MADE_FOLDERS: &str = "
# `clean` removes only the folders that were not there before the first build.
absent := $(foreach folder,. @FOLDERS@,$(if $(wildcard $(BUILD)/$(folder)/.),,$(folder)))
made := $(shell cat $(BUILD)/settings/made 2> /dev/null)
made_folders = $(addprefix $(BUILD)/,$(filter-out .,$(made)))
$(kinds:%=$(BUILD)/settings/%): | $(BUILD)/settings/made
$(BUILD)/settings/made:
\t@mkdir -p $(@D) && echo $(absent) > $@
";

const DESTINATION: &str = r#"
# A relative destination starts where make was started.
staged = $(DESTDIR)$(if $(DESTDIR),$(if $(filter /%,$(firstword $(prefix))),,/))$(prefix)
to = $(call quote,$(if $(filter /%,$(firstword $(staged)/)),,$(or $(started_in),.)/)$(staged))
library_folders = $(strip $(filter -L% -Wl$(comma)-rpath$(comma)%,$(cxx_ldflags) $(dependency_ldflags)))
with_folders = sed $(call quote,s|@LIBRARY_FOLDERS@|$(library_folders)|g)
"#;

impl Writer<'_> {
    pub(super) fn goals(&mut self, goals: &[Utf8PathBuf], steps: &[PlannedStep]) -> Result<()> {
        let all = self.files(goals.iter().collect::<IndexSet<_>>())?;
        self.write_rule("all", &all, &[]);

        self.check_goals(steps)?;

        self.text += DESTINATION;
        let install = self.install()?;
        self.write_rule("install", &words(["all"]), &install);

        // Only what the rules write goes, whatever BUILD is.
        let outputs = steps.iter().flat_map(|step| &step.outputs);
        let below = outputs.filter_map(|path| path.strip_prefix(&self.plan.roots.build).ok());
        let folders: BTreeSet<&str> =
            below.filter_map(|path| path.iter().next()).chain(["lib", "settings"]).collect();
        let folders = folders.into_iter().collect::<Vec<_>>().join(" ");
        self.text += &MADE_FOLDERS.replace("@FOLDERS@", &folders);
        let clean = words([
            "$(Q)test ! -f $(BUILD)/settings/made || rm -rf $(made_folders)",
            "@test ! -d $(BUILD) || rm -f $(addprefix $(BUILD)/settings/,$(kinds) made)",
            "$(if $(filter .,$(made)),@rmdir $(BUILD) 2> /dev/null || true)",
        ]);
        self.write_rule("clean", &[], &clean);
        Ok(())
    }

    fn install(&self) -> Result<Vec<String>> {
        let mut contents = self.plan.installs.clone();
        consumer::add_files(
            self.manifest,
            self.setup,
            self.parts,
            self.plan,
            &mut contents,
            Some(SEARCH),
        );
        let at = |path: &Utf8Path| format!("$(to)/{}", escape::word(path.as_str()));
        let folders: BTreeSet<&Utf8Path> =
            contents.keys().filter_map(|path| path.parent()).collect();
        let create =
            words(["install", "-d", "$(to)"]).into_iter().chain(folders.into_iter().map(at));
        let mut lines = vec![
            "@printf '%12s %s\\n' Installing $(to)".to_owned(),
            quiet(&create.collect::<Vec<_>>()),
        ];
        for (place, content) in &contents {
            let copy = |mode: &str, path: &Utf8Path| {
                let source = self.places.word(&render::operand(path));
                quiet(&[format!("install -m {mode} {source}"), at(place)])
            };
            lines.push(match content {
                Content::Binary(path) => copy("755", path),
                Content::File(path) if self.is_script(path) => copy("755", path),
                Content::File(path) => copy("644", path),
                Content::Link(name) => format!("$(Q)ln -sf {} {}", escape::word(name), at(place)),
                Content::Text(text) => format!(
                    "$(Q){} \\\n\t    | $(with_folders) > {1} && chmod 644 {1}",
                    printing(text),
                    at(place)
                ),
            });
        }
        // Last, so that a part's own package replaces the one above.
        lines.extend(self.install_cmake_parts()?);
        Ok(lines)
    }

    /// Whether it is an executable file of the project's own.
    fn is_script(&self, path: &Utf8Path) -> bool {
        !path.starts_with(&self.plan.roots.build)
            && files::is_executable(&self.plan.roots.absolute(path))
    }
}
