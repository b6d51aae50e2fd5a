//! What the compilers of other people's calls are. One process asks each only once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use gpukiln_base::{Context, Digest, Fingerprint, Result, Stamp, Text};
use gpukiln_compilers::options::Driver;
use gpukiln_toolchains::{
    CompilerRules, CudaKeys, Recipes, Target, ToolPaths, Toolchain, Workshop,
};

use super::intake::Call;

#[derive(Default)]
pub struct Compilers(Mutex<HashMap<Digest, Arc<Toolchain>>>);

impl Compilers {
    pub fn of(&self, context: &Context, call: &Call) -> Result<Arc<Toolchain>> {
        let (env, mut key) = (&context.env, Fingerprint::default());
        let host = call.is_nvcc.then(|| env.which(&call.host_compiler(env))).flatten();
        for program in host.iter().chain([&call.compiler]) {
            key.add_value(&(program, Stamp::of(program)));
        }
        let heeded = env.all().iter().filter(|(name, _)| Driver::heeds(name) || *name == "PATH");
        let key = key.add_all(heeded.flat_map(|(name, value)| [name, value])).finish();
        // Calls that come together wait for one answer.
        let mut known = self.0.lock().unwrap();
        if let Some(toolchain) = known.get(&key) {
            return Ok(toolchain.clone());
        }
        let toolchain = Arc::new(probe(context, call)?);
        known.insert(key, toolchain.clone());
        Ok(toolchain)
    }
}

/// Asks the call's compilers what they are. None of the answer's arguments or variables is used.
fn probe(context: &Context, call: &Call) -> Result<Toolchain> {
    let recipes = Recipes::default();
    let mut target = Target::load(&recipes, &Text::nowhere("host".into()), context.env.host())?;
    let named = |path: String| Some(Text::nowhere(path));
    let compiler = || call.compiler.to_string();
    let host = named(if call.is_nvcc { call.host_compiler(&context.env) } else { compiler() });
    let nvcc = named(compiler()).filter(|_| call.is_nvcc);
    target.recipe.tools = ToolPaths { cc: host.clone(), cxx: host, nvcc, ..ToolPaths::default() };
    target.recipe.cuda = CudaKeys::default();
    let rules = CompilerRules::load(&recipes)?;
    let workshop = Workshop {
        context,
        project: &context.env.cwd,
        recipes: &recipes,
        target: &target,
        rules: &rules,
        prefixes: &[],
    };
    workshop.probe(&mut target.declared_facts())
}
