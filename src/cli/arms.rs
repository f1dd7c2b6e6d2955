//! `vkarms arms`, which lists the arms of the built-in suites.

use super::CommandStatus;
use super::output::print;
use super::screen::ScreenArgs;
use crate::suites::{self, ArmSet};
use crate::table::Table;
use crate::{Result, results};

#[derive(clap::Args)]
pub struct ArmsArgs {
    #[arg(help = format!("The suite: {} [default: all]", suites::names().join(", ")))]
    suite: Option<String>,
    /// Print one JSON document instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    screen: ScreenArgs,
}

pub fn run(args: ArmsArgs) -> Result<CommandStatus> {
    let arms = suites::arms(args.suite.as_deref())?;
    if args.json {
        let document = serde_json::json!({ "arms": arms });
        print(&results::to_json(&document))?;
        return Ok(CommandStatus::Success);
    }

    let mut table = Table::new("", &["suite", "arm", "runs", "idea"]);
    for arm in arms {
        let runs = match arm.set {
            ArmSet::Default => "by default",
            ArmSet::All => "with --all",
            ArmSet::Control => "when named",
        };
        table.rows.push([arm.suite, arm.name, runs, arm.summary].map(Into::into).into());
    }
    print(&args.screen.stdout().tables(&[table])).map(|()| CommandStatus::Success)
}
