//! What a toolchain for macOS has besides compilers: an SDK, and on a Mac, Xcode's `xcrun`.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Env, Error, Fingerprint, Os, Question, Result, Text};
use gpukiln_engine::Tool;

use super::Workshop;
use crate::apple::sysroot;
use crate::facts::{Facts, Source};

/// `xcode-select --switch` moves this link, and with it every answer of `xcrun`.
const SELECTED_XCODE: &str = "/var/db/xcode_select_link";

/// What changes with an SDK's release, and what every link reads from it.
const SDK_COMPONENTS: &[&str] =
    &["SDKSettings.json", "SDKSettings.plist", "usr/lib/libSystem.tbd", "usr/lib/libc++.tbd"];

#[derive(Clone, Debug)]
pub struct Apple {
    /// `None` leaves the choice to the compiler.
    pub sdk: Option<Utf8PathBuf>,
    pub lipo: Arc<Tool>,
    pub dsymutil: Option<Arc<Tool>>,
}

/// The SDK that the user names. On a Mac the variable may instead hold a name such as `macosx`.
pub fn users_sdk(env: &Env) -> Result<Option<Utf8PathBuf>> {
    let is_name = |value: &&str| env.host().os == Os::Macos && !value.contains('/');
    let Some(value) = env.get("SDKROOT").filter(|value| !is_name(value)) else { return Ok(None) };
    let sdk = env.absolute(value);
    let has = |path: &str| sdk.join(path).is_file();
    if has("usr/include/stdio.h")
        && (has("usr/lib/libSystem.tbd") || has("usr/lib/libSystem.dylib"))
    {
        return Ok(Some(sdk));
    }
    Err(Error::unavailable(format!(
        "SDKROOT is {sdk}, which is no macOS SDK: it lacks usr/include/stdio.h or \
         usr/lib/libSystem.tbd"
    ))
    .hint("set it to a folder such as MacOSX.sdk, or unset it"))
}

impl Workshop<'_> {
    /// The SDK to compile against, if the target is macOS and there is one to be had.
    pub(super) fn sdk(&self, facts: &Facts) -> Result<Option<Utf8PathBuf>> {
        if facts.platform.os != Os::Macos {
            return Ok(None);
        }
        if let Some(sdk) = users_sdk(&self.context.env)? {
            return Ok(Some(sdk));
        }
        match self.prefixes.iter().find(|prefix| prefix.name == sysroot::PREFIX_NAME) {
            Some(generated) => Ok(Some(generated.path.clone())),
            None => self.xcrun(facts, &["--show-sdk-path"]),
        }
    }

    /// A program of the selected Xcode. Those in /usr/bin only pass their arguments on to it, and
    /// stay the same when it is replaced.
    pub(super) fn xcode_tool(&self, facts: &Facts, name: &str) -> Result<Option<Utf8PathBuf>> {
        self.xcrun(facts, &["--find", name])
    }

    /// The path that `xcrun` prints. `None` where this is no build with a Mac's own tools.
    fn xcrun(&self, facts: &Facts, question: &[&str]) -> Result<Option<Utf8PathBuf>> {
        let applies = facts.platform.os == Os::Macos && facts.source == Source::System;
        let Some(xcrun) = applies.then(|| self.context.env.which("xcrun")).flatten() else {
            return Ok(None);
        };
        let args: Vec<String> =
            ["--sdk", "macosx"].iter().chain(question).map(|arg| arg.to_string()).collect();
        let env = self.environment(facts)?;
        let call = Question { program: &xcrun, args: &args, env: &env, stdin: "" };
        self.context.probes.remember("sdk", &call.fingerprint(), || {
            let answer = call.ask()?;
            let path = Utf8PathBuf::from(answer.stdout.trim_end());
            if !answer.success || !path.is_absolute() {
                return Err(Error::unavailable(format!("`xcrun {}` failed", args.join(" ")))
                    .with_log(answer.stderr)
                    .hint(
                        "install Apple's tools with `xcode-select --install`, or choose an Xcode \
                         with DEVELOPER_DIR",
                    ));
            }
            Ok((Some(path.clone()), vec![path, xcrun.clone(), SELECTED_XCODE.into()]))
        })
    }

    /// Makes a compiler answer for an SDK that can change under it.
    pub(super) fn bind_to_sdk(&self, compiler: &mut Tool, sdk: &Utf8Path) -> Result<()> {
        compiler.library_dirs.push(sdk.join("usr/lib"));
        let components: Vec<_> = SDK_COMPONENTS.iter().map(|name| sdk.join(name)).collect();
        compiler.identity = Fingerprint::default()
            .add(compiler.identity.as_bytes())
            .add(self.identify(&components)?.as_bytes())
            .finish();
        Ok(())
    }

    pub(super) fn apple(&self, facts: &Facts, sdk: Option<Utf8PathBuf>) -> Result<Option<Apple>> {
        if facts.platform.os != Os::Macos {
            return Ok(None);
        }
        let (rules, scope) = self.rules_for(facts);
        let own = &self.target.recipe.tools;
        let tool = |name: &str, keys: [&Option<Text>; 2]| {
            let named =
                keys.into_iter().flatten().next().map(|key| scope.expand(key)).transpose()?;
            let path = match named {
                Some(named) if named.contains('/') => Some(self.project.join(named)),
                Some(named) => self.context.env.which(&named),
                None => self.xcode_tool(facts, name).ok().flatten(),
            };
            let path = path.or_else(|| self.context.env.which(name));
            path.map(|path| {
                Ok(Arc::new(Tool::new(&path, self.identify(std::slice::from_ref(&path))?)))
            })
            .transpose()
        };
        let lipo: Result<_> = tool("lipo", [&own.lipo, &rules.tools.lipo]);
        Ok(Some(Apple {
            sdk,
            lipo: lipo?.unwrap_or_else(|| Arc::new(super::assumed(&["lipo".into()]))),
            dsymutil: tool("dsymutil", [&own.dsymutil, &rules.tools.dsymutil])?,
        }))
    }
}
