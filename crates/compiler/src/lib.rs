//! The clang plugin: gives each function a fast, a probing and a traced body, and describes its
//! sites in the binary. For `explore` it lowers the program instead.

mod afl;
mod bodies;
mod counters;
mod globals;
mod links;
mod lists;
mod llvm;
mod lowering;
mod marks;
mod merging;
mod probing;
mod reads;
mod runtime;
mod rust;
mod sections;
mod survey;
mod traced;

use bodies::Bodies;
use llvm::{Function, Module, PluginInfo};
use runtime::Runtime;
use rustc_hash::FxHashMap;
use unmaze_abi::link::Body;

/// Marks the functions whose switches we kept from becoming look-up tables.
const KEPT_SWITCHES: &str = "unmaze-kept-switches";
const NO_JUMP_TABLES: &str = "no-jump-tables";
/// The attribute of a function that is not to be instrumented.
const LEFT_OUT: &str = "nosanitize_coverage";

/// What clang looks for in a plugin.
#[unsafe(export_name = "llvmGetPassPluginInfo")]
pub extern "C" fn plugin_info() -> PluginInfo {
    if lowering::is_asked_for() {
        return llvm::plugin_info(lowering::leave_alone, lowering::lower_and_leave);
    }
    llvm::plugin_info(keep_branches, instrument)
}

/// The functions to instrument. Code for another processor, and code that has been through the
/// plugin before, has none.
fn subjects(module: Module) -> Vec<Function> {
    if !is_for_our_machine(module) || sections::are_present(module) {
        return Vec::new();
    }
    let is_wanted = |function: &Function| {
        function.is_emitted() && !function.has_attribute("naked") && !function.has_attribute(LEFT_OUT)
    };
    module.functions().into_iter().filter(is_wanted).collect()
}

fn is_for_our_machine(module: Module) -> bool {
    let triple = module.triple();
    triple.starts_with("x86_64") && !triple.ends_with("x32")
}

/// Before the optimiser: asks it to leave the source's branches visible.
extern "C" fn keep_branches(module: Module) {
    rust::prepare(module);
    lists::apply(module, &subjects(module));
    afl::make_resumable(module, &subjects(module));
    for function in subjects(module) {
        function.add_attribute("optforfuzzing");
        if function.setting(NO_JUMP_TABLES).is_none() {
            function.set_setting(NO_JUMP_TABLES, "true");
            function.set_setting(KEPT_SWITCHES, "");
        }
    }
}

/// After the optimiser, and before the sanitizers.
extern "C" fn instrument(module: Module) {
    afl::add_markers(module);
    let functions = subjects(module);
    if functions.is_empty() {
        // The executor needs a unit of tables too.
        if is_for_our_machine(module) && !module.globals().is_empty() && !sections::has_bitcode(module) {
            sections::embed_bitcode(module);
        }
        return;
    }
    for function in &functions {
        // The code generator may use jump tables again: they hide no edge.
        if function.setting(KEPT_SWITCHES).is_some() {
            function.remove_setting(KEPT_SWITCHES);
            function.remove_setting(NO_JUMP_TABLES);
        }
    }
    module.skip_variable_tracking();
    sections::embed_bitcode(module);
    sections::note_mode_tests(module);
    let mut addresses = links::Addresses::new(module, &functions);
    globals::record_bounds(module);
    let runtime = Runtime::new(module);
    let controls = sections::register_at_load(&runtime);

    let mut records = FxHashMap::default();
    let mut bodies = Bodies::default();
    for &function in &functions {
        bodies::prepare(function);
        let mut survey = survey::survey(module, function);
        survey.record.links = addresses.links_of(function);
        survey.record.has_all_bodies = bodies::can_be_copied(function);
        let counters = sections::add_counters(module, function, survey.record.counters);
        counters::count_edges(module, function, &survey, counters.0);
        if survey.record.has_all_bodies {
            bodies.copy(module, function, counters.0);
        }
        records.insert(function, (survey.record, counters));
    }

    for copies in bodies.all() {
        probing::instrument(&runtime, copies);
        let merged: FxHashMap<_, _> = traced::instrument(&runtime, &bodies, copies).into_iter().collect();
        for site in records.get_mut(&copies.original).into_iter().flat_map(|(record, _)| &mut record.sites) {
            site.merged = merged.get(&site.first_counter).copied();
        }
        for body in [Body::Probing, Body::Traced] {
            bodies.link_calls(copies, body);
        }
    }
    for function in &functions {
        let (record, counters) = &records[function];
        let marks = marks::Marks { base: controls.mark_base, counters: counters.0, count: record.counters };
        bodies::dispatch(module, *function, bodies.of(*function), controls.body_byte, &marks);
    }
    let add_record =
        |function: &Function| sections::add_record(module, *function, &records[function].0, records[function].1);
    module.keep_from_optimiser(&functions.iter().map(add_record).collect::<Vec<_>>());
    // Release builds of clang do not verify, and would turn our mistakes into wrong code.
    if std::env::var_os("UNMAZE_VERIFY").is_some() {
        module.verify();
    }
}
