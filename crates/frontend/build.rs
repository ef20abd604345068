//! Lists the files of `models/` for the crate to embed, each with a hash of what its compilation reads.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
};

fn main() {
    println!("cargo::rerun-if-changed=models");
    let entries = fs::read_dir("models").into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .filter_map(|entry| Some((entry.file_name().into_string().ok()?, fs::read(entry.path()).ok()?)))
        .filter(|(name, _)| !name.starts_with('.'))
        .collect();
    files.sort();
    let headers: Vec<_> = files.iter().filter(|(name, _)| !name.ends_with(".c") && !name.ends_with(".cpp")).collect();
    let mut list = String::from("&[\n");
    for file @ (name, _) in &files {
        let mut hasher = DefaultHasher::new();
        (file, &headers).hash(&mut hasher);
        let content = format!("include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/models/\", {name:?}))");
        list += &format!("    ModelFile {{ name: {name:?}, hash: {}, content: {content} }},\n", hasher.finish());
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("models.rs"), list + "]").expect("OUT_DIR is writable");
}
