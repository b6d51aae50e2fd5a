//! The device link that nvcc does before every link. Done apart, it is cached like a compile, and
//! leaves no process id or folder in the program.

use std::fs;

use gpukiln_base::{Env, Scratch};
use gpukiln_compilers::options::{Program, Role};
use gpukiln_compilers::render::words;

use super::intake::{Call, Invocation};

/// With these, nvcc does no device link, or not the usual one.
const OTHER_LINKS: &[&str] = &["-lib", "-nodlink", "-r", "-dlto", "-lto"];

pub struct DeviceLink {
    pub call: Call,
    pub scratch: Scratch,
}

impl DeviceLink {
    /// `link` has only objects and libraries, some of which lie in the `folders` of its compiles.
    pub fn before(
        link: &Invocation,
        folders: &[Scratch],
        env: &Env,
        adapt: &dyn Fn(Invocation) -> Invocation,
    ) -> Option<Self> {
        if !link.is_nvcc || link.line.own().any(|arg| OTHER_LINKS.contains(&arg.name)) {
            return None;
        }
        let (scratch, mut args) = (Scratch::new().ok()?, vec![link.compiler.to_string()]);
        for (index, arg) in link.line.own().enumerate() {
            let path = env.cwd.join(&arg.value);
            match arg.role {
                Role::Output | Role::Goal(_) | Role::PassOn(Program::Linker) => {}
                // Only a call's own folder has the same name in every run.
                Role::Operand if folders.iter().any(|folder| path.starts_with(&**folder)) => {
                    let near = scratch.join(format!("{index}-{}", path.file_name()?));
                    fs::hard_link(&path, &near).ok()?;
                    args.push(near.into());
                }
                Role::Operand if !matches!(path.extension(), Some("o" | "a")) => {}
                _ => args.extend_from_slice(&arg.words),
            }
        }
        args.extend(words(["-dlink", "-o", scratch.join("a_dlink.o").as_str()]));
        let call = Call::new(adapt(Invocation::parse(&args, env).ok()?), &env.cwd).ok()?;
        Some(Self { call, scratch })
    }

    /// The arguments of `link`, once this is done.
    pub fn rest_of(&self, link: &Invocation) -> Vec<String> {
        [words(["-nodlink", &self.call.output]), link.args.clone()].concat()
    }
}
