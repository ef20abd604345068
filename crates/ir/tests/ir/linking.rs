//! Which definition each name gets.

use crate::module;
use unmaze_ir::{Constant, Definition, Duplicate, Duplicates, Linkage, Linker, Module, SymbolId};

/// A function that returns `operands`.
fn function(head: &str, operands: &str) -> String {
    format!("{head} function 0|b0:|return {operands}|")
}

fn link(units: &[String], models: &[String], duplicates: Duplicates) -> Result<Module, Duplicate> {
    let mut linker = Linker::default();
    units.iter().try_for_each(|unit| linker.add(module(unit), duplicates))?;
    linker.add_models(models.iter().map(|unit| module(unit)).collect(), &|name| name == "malloc", &["at_exit"]);
    let linked = linker.finish();
    unmaze_ir::verify(&linked).unwrap();
    Ok(linked)
}

/// The number that a function returns, or that the one whose address it returns does.
fn answer(module: &Module, id: SymbolId) -> u64 {
    match module.function(id).unwrap().constants[0] {
        Constant::Bits(_, number) => number,
        Constant::Address(next, offset) => answer(module, next) + offset,
        _ => unreachable!(),
    }
}

fn answer_of(module: &Module, name: &str) -> u64 {
    answer(module, module.find(name).unwrap())
}

#[test]
fn a_strong_definition_wins_and_else_the_first() {
    for (linkages, winner) in
        [(["weak", "strong"], 2), (["strong", "weak"], 1), (["weak", "weak"], 1), (["strong"; 2], 1)]
    {
        let units = [function(&format!("@f {}", linkages[0]), "1:8"), function(&format!("@f {}", linkages[1]), "2:8")];
        assert_eq!(answer_of(&link(&units, &[], Duplicates::FirstWins).unwrap(), "f"), winner);
        let refusal = link(&units, &[], Duplicates::Refuse).err();
        assert_eq!(refusal, (linkages == ["strong"; 2]).then(|| Duplicate("f".into())));
    }
}

#[test]
fn locals_stay_apart_and_aliases_vanish() {
    let units = [
        function("@own local", "1:8")
            + &function("@a strong", "@own")
            + "@near strong alias @far+10|@far strong missing",
        function("@own local", "2:8")
            + &function("@b strong", "@near+100")
            + "@near strong missing|@far strong alias @own+20",
        "@loop strong alias @loop".into(),
    ];
    let linked = link(&units, &[], Duplicates::Refuse).unwrap();
    assert_eq!(["a", "b"].map(|name| answer_of(&linked, name)), [1, 132]);
    assert!(matches!(linked.symbol(linked.find("loop").unwrap()).definition, Definition::Unsupported(_)));
}

#[test]
fn a_missing_symbol_is_weak_only_if_every_unit_says_so() {
    let units = ["@a weak missing|@b weak missing".into(), "@a weak missing|@b strong missing".into()];
    let linked = link(&units, &[], Duplicates::Refuse).unwrap();
    assert_eq!(
        linked.symbols.iter().map(|symbol| symbol.linkage).collect::<Vec<_>>(),
        [Linkage::Weak, Linkage::Strong]
    );
}

#[test]
fn models_come_by_reachability_and_start_first() {
    let models = [
        function("@puts strong", "@strlen")
            + &function("@abs strong", "@hook")
            + "@strlen strong missing|@hook strong missing",
        function("@strlen strong", "5:8")
            + &function("@init local", "6:8")
            + &function("@hook weak", "7:8")
            + "constructor 500 @init",
        function("@unused strong", "") + &function("@init local", "") + "constructor 1 @init",
        function("@malloc strong", "") + &function("@at_exit strong", "8:8"),
    ];
    let builtins_only =
        link(&["@malloc strong missing|@mystery strong missing".into()], &models, Duplicates::Refuse).unwrap();
    assert!(builtins_only.symbols.iter().all(|symbol| symbol.definition == Definition::Missing));

    let own = function("@strlen strong", "1:8") + &function("@hook strong", "2:8");
    let program = own + "@puts strong missing|@abs weak missing|constructor 200 @hook|constructor 100 @strlen";
    let linked = link(&[program], &models, Duplicates::Refuse).unwrap();
    assert_eq!(["strlen", "puts", "abs", "at_exit"].map(|name| answer_of(&linked, name)), [1, 5, 2, 8]);
    assert_eq!(["strlen", "puts"].map(|name| linked.symbol(linked.find(name).unwrap()).is_model), [false, true]);
    assert_eq!(linked.constructors.iter().map(|&(_, id)| answer(&linked, id)).collect::<Vec<_>>(), [6, 1, 2]);
    assert_eq!(linked.find("unused"), None);
}
