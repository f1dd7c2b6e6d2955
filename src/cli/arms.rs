//! `vkarms arms`.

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
    layout: ScreenArgs,
}

pub fn run(args: ArmsArgs) -> Result<CommandStatus> {
    let arms = suites::arms(args.suite.as_deref())?;
    if args.json {
        return print(&results::to_json(&serde_json::json!({ "arms": arms }))).map(|()| CommandStatus::Fine);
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
    print(&args.layout.stdout().tables(&[table])).map(|()| CommandStatus::Fine)
}
