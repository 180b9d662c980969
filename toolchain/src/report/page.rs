//! One HTML file that needs no other.

use indicatif::HumanCount;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    Report,
    hot_blocks::{HotBlock, Line},
};
use crate::{Error, Options};

impl Report<'_> {
    /// Shows at most `rows` blocks, contracts and reasons. `options` are those that the program was
    /// compiled with.
    pub fn page(&self, options: &Options, rows: usize) -> Result<String, Error> {
        let blocks = self.hot_blocks(options, rows)?;
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · evm2llvm" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { (self.title) }
                    nav { a href="#reasons" { "Why code ran interpreted" } a href="#blocks" { "Hottest blocks" } }
                    (self.summary(options))
                    (self.contracts(rows))
                    (self.interpreter(rows))
                    h2 #blocks { "Hottest blocks" }
                    @if blocks.is_empty() {
                        p { "No compiled code ran." }
                    } @else {
                        p { "An opcode's count is its RISC-V instructions, helpers included. A RISC-V \
                             instruction's is how often it ran. Point at a line to mark its opcode's others." }
                    }
                    @for block in &blocks { (self.block(block)) }
                    script { (PreEscaped(include_str!("page.js"))) }
                }
            }
        };
        Ok(page.into_string())
    }

    fn summary(&self, options: &Options) -> Markup {
        let figures = &self.replayed.report.figures;
        let (theirs, ours) = (figures.baseline, figures.evm2llvm);
        html! {
            p #outcome {
                (options.fork) " on " (options.target) ". Transactions: " (self.replayed.ours.receipts.len())
                ". Mismatches: " (figures.mismatches) ". Opcodes: " (HumanCount(figures.opcodes.total))
                (format!(", {:.2}% of them compiled.", figures.opcodes.compiled_percent()))
            }
            table #summary {
                tr { th { "RISC-V instructions" } th.count { "revm" } th.count { "evm2llvm" } th.count { "Gain" } }
                @for (name, theirs, ours) in [("Contract code", theirs.code, ours.code), ("Total", theirs.total, ours.total)] {
                    tr {
                        td { (name) } (count(theirs)) (count(ours))
                        td.count { @if ours > 0 { (format!("{:.2}×", theirs as f64 / ours as f64)) } }
                    }
                }
            }
        }
    }

    fn contracts(&self, rows: usize) -> Markup {
        let mut contracts = Vec::from_iter(
            self.program
                .contracts
                .iter()
                .filter_map(|contract| Some((contract, self.breakdown.contracts.get(&contract.hash)?))),
        );
        contracts.sort_by_key(|(_, cost)| std::cmp::Reverse(cost.code));
        html! {
            @if !contracts.is_empty() {
                h2 { "Compiled contracts" }
                table #contracts {
                    tr { th { "Contract" } th.count { "Code" } th.count { "Share of code" } th.count { "Host" } }
                    @for (contract, cost) in contracts.iter().take(rows) {
                        tr {
                            td { code title={ "Code hash " (contract.hash) } { (self.name_of_compiled(contract)) } }
                            (count(cost.code)) td.count { (self.share(cost.code)) } (count(cost.host))
                        }
                    }
                }
                (omitted(contracts.len(), rows))
            }
        }
    }

    fn interpreter(&self, rows: usize) -> Markup {
        let (reasons, fallbacks) = (self.interpreted(), self.replayed.report.figures.fallbacks);
        html! {
            h2 #reasons { "Why code ran interpreted" }
            @if fallbacks > 0 { p { "Transactions that fell back to stock revm: " (fallbacks) "." } }
            @if reasons.is_empty() {
                p { "The interpreter never ran." }
            } @else {
                table #interpreted {
                    tr { th { "Contract, or code hash" } th { "Reason" } th.count { "Times" } th.count { "Opcodes" } }
                    @for (handover, reason) in reasons.iter().take(rows) {
                        tr {
                            td { code { (self.name_of(&handover.code_hash)) } } td { (reason) }
                            (count(handover.times)) (count(handover.opcodes))
                        }
                    }
                }
                (omitted(reasons.len(), rows))
            }
        }
    }

    fn block(&self, block: &HotBlock<'_>) -> Markup {
        html! {
            section.block {
                h3 {
                    code { (self.name_of_compiled(block.contract)) (format!(" pc {:#06x}", block.pcs.start)) }
                    span {
                        (HumanCount(block.cost.code)) " instructions, " (self.share(block.cost.code)) " of code"
                        @if block.cost.host > 0 { "; " (HumanCount(block.cost.host)) " more in the host" }
                    }
                }
                div.columns { (column("EVM", &block.evm)) (column("LLVM IR", &block.llvm)) (column("RISC-V", &block.riscv)) }
            }
        }
    }

    fn share(&self, code: u64) -> String {
        format!("{:.1}%", 100.0 * code as f64 / self.replayed.report.figures.evm2llvm.code.max(1) as f64)
    }
}

fn column(heading: &str, lines: &[Line]) -> Markup {
    html! {
        div {
            h4 { (heading) }
            div.listing tabindex="0" {
                table {
                    @for line in lines {
                        tr data-pc=(line.pc) {
                            td.count { @if let Some(count) = line.count { (HumanCount(count)) } }
                            td { (line.text) }
                        }
                    }
                }
            }
        }
    }
}

fn count(value: u64) -> Markup {
    html! { td.count { (HumanCount(value)) } }
}

fn omitted(all: usize, shown: usize) -> Markup {
    html! { @if all > shown { p { "And " (all - shown) " more, which a larger " code { "--top" } " shows." } } }
}
