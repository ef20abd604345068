//! The data that the plugin adds to an object: counters, site records, bitcode and registration.

use crate::{
    llvm::{Builder, Function, Global, Linkage, Module, Value},
    runtime::Runtime,
};
use unmaze_abi::{VERSION, control::PAGE_BYTES, hooks::Hook, link, table};

const BITCODE: &str = "unmaze.bitcode";
const BODY_BYTE: &str = "__unmaze_module_body";
/// The constructor, and the comdat of all that exists once in each ELF object.
const CONSTRUCTOR: &str = "__unmaze_module_start";
/// Just after the sanitizers' constructors.
const CONSTRUCTOR_PRIORITY: i32 = 2;

/// Whether the module has been instrumented already.
pub fn are_present(module: Module) -> bool {
    module.find_global(BODY_BYTE).is_some()
}

pub fn has_bitcode(module: Module) -> bool {
    module.find_global(BITCODE).is_some()
}

/// Stores the module as it is now, for the executor.
pub fn embed_bitcode(module: Module) {
    let bitcode = module.bitcode();
    let contents = [&(bitcode.len() as u64).to_le_bytes()[..], &bitcode].concat();
    embed(module, BITCODE, link::BITCODE_SECTION, &contents);
}

/// Stores the tests of the fuzzing macro that the driver has found in the sources.
pub fn note_mode_tests(module: Module) {
    if let Ok(lines) = std::env::var(link::variable::MODE_TESTS) {
        embed(module, "unmaze.mode_tests", link::MODE_TESTS_SECTION, (lines + "\n").as_bytes());
    }
}

fn embed(module: Module, name: &str, section: &str, bytes: &[u8]) {
    let contents = module.bytes(bytes);
    let global = module.add_global(name, contents.ty(), Linkage::LLVMPrivateLinkage);
    global.initialise_constant(contents);
    global.place(section, 1);
    module.keep_from_linker(&[global]);
}

/// The addresses of the variables by which the runtime steers an ELF object.
pub struct Controls {
    pub body_byte: Value,
    pub mark_base: Value,
}

/// Adds what makes the ELF object known to the runtime.
pub fn register_at_load(runtime: &Runtime) -> Controls {
    let module = runtime.module;
    let share = |global: Global| {
        global.hide();
        module.set_comdat(global, CONSTRUCTOR);
        global
    };
    let zeroed = |name: &str, bytes: u64| {
        let ty = module.int(8).array(bytes);
        let global = share(module.add_global(name, ty, Linkage::LLVMLinkOnceODRLinkage));
        global.initialise(ty.zero());
        global
    };
    let bound = |end: &str, section: &str| {
        let name = format!("__{end}_{section}");
        let global = module.add_global(&name, module.int(8), Linkage::LLVMExternalWeakLinkage);
        global.hide();
        global.0
    };

    // Linkers lay these sections out in the order in which they first meet them.
    let [before, after] = link::PADDING_SECTIONS;
    let padding = [
        ("__unmaze_module_before", before, PAGE_BYTES, PAGE_BYTES),
        ("__unmaze_module_counter", link::COUNTER_SECTION, 1, 1),
        ("__unmaze_module_after", after, 1, PAGE_BYTES),
    ]
    .map(|(name, section, bytes, alignment)| {
        let global = zeroed(name, bytes as u64);
        global.place(section, alignment as u32);
        global
    });
    module.keep_from_optimiser(&padding);
    let body = zeroed(BODY_BYTE, 1).0;
    let mark_base = zeroed("__unmaze_module_mark_base", 8);
    mark_base.align(8);

    let version = module.int(64).constant(VERSION.into());
    let [start, stop] = ["start", "stop"].map(|end| bound(end, link::COUNTER_SECTION));
    let fields = module.packed(&[version, body, start, stop, padding[0].0, padding[2].0, mark_base.0]);
    let registration = share(module.add_global("__unmaze_module", fields.ty(), Linkage::LLVMLinkOnceODRLinkage));
    registration.initialise_constant(fields);
    registration.align(8);

    // When gold collects garbage, it ignores that records go with their counters, but keeps a section that is named.
    let table = share(module.add_global("__unmaze_module_table", module.pointer(), Linkage::LLVMLinkOnceODRLinkage));
    table.initialise_constant(bound("start", link::TABLE_SECTION));
    module.keep_from_linker(&[table]);

    let constructor = module.function(CONSTRUCTOR, module.void().function(&[]), Linkage::LLVMLinkOnceODRLinkage);
    share(constructor.global());
    constructor.add_attribute("nounwind");
    let [entry, present, done] = [(); 3].map(|()| constructor.append_block());
    let builder = Builder::new(module);
    builder.at_end(entry).branch(builder.is_not_zero(runtime.function(Hook::Register).0), present, done);
    runtime.call(builder.at_end(present), Hook::Register, &[registration.0]);
    builder.jump(done);
    builder.at_end(done).return_void();
    constructor.run_at_load(CONSTRUCTOR_PRIORITY);
    Controls { body_byte: body, mark_base: mark_base.0 }
}

/// Adds a function's counters, which the linker keeps or drops together with it.
pub fn add_counters(module: Module, function: Function, count: u32) -> Global {
    let ty = module.int(8).array(count.into());
    let counters = module.add_global("unmaze.counters", ty, Linkage::LLVMPrivateLinkage);
    counters.initialise(ty.zero());
    counters.place(link::COUNTER_SECTION, 1);
    counters.join_comdat_of(function.global());
    counters
}

/// Adds a function's record, which the linker keeps or drops together with its counters.
pub fn add_record(module: Module, function: Function, description: &table::Function, counters: Global) -> Global {
    let body = description.encode();
    let word = |value: u32| module.int(32).constant(value.into());
    let contents = |distance| module.packed(&[word(VERSION), word(body.len() as u32), distance, module.bytes(&body)]);
    let record = module.add_global("unmaze.record", contents(word(0)).ty(), Linkage::LLVMPrivateLinkage);
    record.initialise_constant(contents(module.distance(record, counters)));
    record.place(link::TABLE_SECTION, 1);
    record.join_comdat_of(function.global());
    module.associate(record, counters);
    record
}
