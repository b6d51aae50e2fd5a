//! In a cross build, the programs that generators run are also built for the machine that builds.

use gpukiln_base::Result;
use gpukiln_toolchains::Scope;

use super::kind::PlannedStep;
use super::product::Product;
use super::{Planner, project_scope};
use crate::manifest::Kind;
use crate::session::Session;

/// Starts the id of each of their steps.
const MARK: &str = "native:";

/// Plans those programs, and the libraries and CMake parts that they use.
pub struct Toolmaker<'a> {
    pub planner: Planner<'a>,
    products: Vec<Product>,
}

impl Toolmaker<'_> {
    /// Makes `${bin.NAME}` lead to the copies that run here.
    pub fn name_programs(&self, scope: &mut Scope) {
        for product in self.products.iter().filter(|product| product.kind == Kind::Bin) {
            scope.set(product.id(), self.planner.program_path(product, &product.stem));
        }
    }
}

impl<'a> Planner<'a> {
    pub(super) fn toolmaker(&mut self, session: &'a Session<'a>) -> Result<Toolmaker<'a>> {
        // `[vars]` may name what only the target has, so they keep the target's values.
        let mut scope = self.scope.clone();
        scope.add(&project_scope(session.project(), session.setup(), &self.plan.roots.build)?);
        let mut planner = Planner::new(session, self.plan.roots.clone(), scope);
        let mut products = planner.select_products()?;
        products.iter_mut().for_each(|product| product.is_tool = true);
        self.programs.clone_from(&planner.programs);
        Ok(Toolmaker { planner, products })
    }

    /// Adds the toolmaker's steps, which see the generated files that need none of its programs.
    pub(super) fn take_in(&mut self, toolmaker: Toolmaker<'_>) -> Result<()> {
        let Toolmaker { mut planner, products } = toolmaker;
        planner.sources.declared.clone_from(&self.sources.declared);
        planner.generated_early = self.generated_early.clone();
        planner.checks_header.clone_from(&self.checks_header);
        planner.plan_cmake_parts()?;
        products.iter().try_for_each(|product| planner.plan_product(product))?;

        let marked = planner.plan.steps.drain(..).map(|step| PlannedStep {
            id: format!("{MARK}{}", step.id),
            subject: format!("{} for this machine", step.subject),
            ..step
        });
        self.plan.steps.extend(marked);
        self.plan.searched.append(&mut planner.plan.searched);
        self.plan.environments.append(&mut planner.plan.environments);
        self.tie_generators_to(planner.tools_libraries());
        Ok(())
    }
}
