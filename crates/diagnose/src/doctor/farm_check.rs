//! The remote executor, tried with one real action.

use gpukiln_base::{Context, ErrorKind, Result};
use gpukiln_compilers::shipping;
use gpukiln_engine::try_farm;

use super::Report;

const TITLE: &str = "Remote execution";

/// A build works without the server, so its troubles are warnings.
pub fn check(report: &mut Report, context: &Context) -> Result<()> {
    match try_farm(context, || shipping::trial(&context.probes)) {
        Ok(None) => {}
        Ok(Some(trial)) => {
            report.add(TITLE, "server", format!("{} (API {})", trial.server, trial.api));
            report.add(TITLE, "one action", trial.trip);
            if let Err(why) = trial.verdict {
                report.warn(
                    format!("{}: {why}", trial.server),
                    "mount /proc in the workers' sandbox",
                );
            }
        }
        Err(error) if error.kind() == ErrorKind::Invalid => return Err(error),
        Err(error) => report.warn(
            error.message(),
            "steps will run on this machine; check GPUKILN_REMOTE_EXECUTOR, and the variables that \
             start so: _TOKEN, _HEADERS, _CA, _CERT, _KEY and _PLATFORM",
        ),
    }
    Ok(())
}
