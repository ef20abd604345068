//! What a compiler's command line asks for, as far as that decides what we add to it.

/// Options whose value is the next argument, which is then no input and no option.
#[rustfmt::skip]
const TAKE_A_VALUE: &[&str] = &[
    "-A", "-B", "-F", "-G", "-L", "-MF", "-MJ", "-MQ", "-MT", "-T", "-Xanalyzer", "-Xarch_host",
    "-Xassembler", "-Xclang", "-Xclangas", "-Xpreprocessor", "-arch", "-cxx-isystem", "-dependency-dot",
    "-dependency-file", "-dumpdir", "-e", "-idirafter", "-iframework", "-imacros", "-imultilib",
    "-include-pch", "-iprefix", "-isysroot", "-isystem", "-isystem-after", "-ivfsoverlay", "-iwithprefix",
    "-iwithprefixbefore", "-iwithsysroot", "-mllvm", "-o", "-resource-dir", "-rpath", "-serialize-diagnostics", "-u",
    "-working-directory", "-z", "--config", "--define-macro", "--include", "--include-directory", "--output",
    "--param", "--serialize-diagnostics", "--std", "--undefine-macro",
];
/// Options after which no code is generated.
#[rustfmt::skip]
const MAKE_NO_CODE: &[&str] = &[
    "-E", "-M", "-MM", "-emit-ast", "-fsyntax-only", "--analyze", "--dependencies", "--preprocess",
    "--user-dependencies",
];
const STOP_BEFORE_LINKING: &[&str] = &["-c", "-S", "--assemble", "--compile", "--precompile"];
/// Options of the driver or the linker whose result is no executable.
const LINK_A_PART: &[&str] =
    &["-shared", "--shared", "-Bshareable", "-r", "--relocatable", "-relocatable", "--emit-static-lib"];
#[rustfmt::skip]
pub const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "i", "C", "cc", "CC", "cp", "cpp", "CPP", "cxx", "CXX", "c++", "C++", "ii", "cppm", "ccm", "cxxm", "c++m", "pcm",
    "m", "mm", "M", "ll", "bc",
];
/// Where OSS-Fuzz's images keep the engine.
pub const ENGINE_PATH: &str = "/usr/lib/libFuzzingEngine.a";
const HEADER_EXTENSIONS: &[&str] = &["h", "H", "hh", "hpp", "hxx"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// Clang will compile something other than assembly for x86-64.
    pub compiles: bool,
    /// It will link an x86-64 executable with the C library, which the runtime needs.
    pub links_program: bool,
    /// `fuzzer` or `fuzzer-no-link` is in a list of sanitizers, and is not taken back.
    pub wants_fuzzer: bool,
    /// The same for `address`.
    pub checks_addresses: bool,
    /// No C++ library is linked unless it is named.
    pub omits_cxx_library: bool,
    /// The options that say where the system's headers and libraries are.
    pub installation: Vec<String>,
    /// The C++ library is libc++.
    pub uses_libcxx: bool,
    /// It links `libFuzzingEngine.a`, as older OSS-Fuzz projects do.
    pub names_engine: bool,
    /// The files that clang's coverage would take as lists.
    pub ignore_lists: Vec<String>,
    pub allow_lists: Vec<String>,
    /// Empty for another target than x86-64.
    pub preprocessing: Preprocessing,
}

/// What decides the text that clang compiles.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preprocessing {
    /// The sources, and the files that `-include` puts before them.
    pub files: Vec<String>,
    /// Where their headers are looked for, apart from the system's.
    pub folders: Vec<String>,
    /// The name of each `-D` and `-U` in order, and whether it defines.
    pub macros: Vec<(String, bool)>,
}

impl Preprocessing {
    /// Whether the command line defines a macro, if it says anything of it.
    pub fn defines(&self, name: &str) -> Option<bool> {
        self.macros.iter().rfind(|(given, _)| given == name).map(|&(_, defines)| defines)
    }
}

/// What has been seen so far.
#[derive(Default)]
struct Scan<'a> {
    /// The value of the last `-x`, unless that was `none`.
    language: Option<&'a str>,
    has_source: bool,
    has_linker_input: bool,
    makes_no_code: bool,
    links_no_program: bool,
    omits_default_libraries: bool,
    names_libc: bool,
    omits_cxx_library: bool,
    uses_libcxx: bool,
    installation: Vec<String>,
    is_other_target: bool,
    is_other_width: bool,
    fuzzer: bool,
    fuzzer_no_link: bool,
    checks_addresses: bool,
    names_engine: bool,
    ignore_lists: Vec<String>,
    allow_lists: Vec<String>,
    preprocessing: Preprocessing,
}

impl Request {
    /// `arguments` have their response files expanded.
    pub fn of(arguments: &[String]) -> Self {
        let mut scan = Scan::default();
        let mut arguments = arguments.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            match argument {
                "--" => arguments.by_ref().for_each(|input| scan.input(input)),
                _ if argument == "-" || !argument.starts_with('-') => scan.input(argument),
                _ => scan.option(argument, || arguments.next().unwrap_or_default()),
            }
        }
        let is_our_target = !(scan.is_other_target || scan.is_other_width);
        let makes_our_code = is_our_target && !scan.makes_no_code;
        let has_libc = !scan.omits_default_libraries || scan.names_libc;
        Self {
            compiles: makes_our_code && scan.has_source,
            links_program: makes_our_code && scan.has_linker_input && !scan.links_no_program && has_libc,
            wants_fuzzer: scan.fuzzer || scan.fuzzer_no_link,
            checks_addresses: scan.checks_addresses,
            omits_cxx_library: scan.omits_default_libraries || scan.omits_cxx_library,
            installation: scan.installation,
            uses_libcxx: scan.uses_libcxx,
            names_engine: scan.names_engine,
            ignore_lists: scan.ignore_lists,
            allow_lists: scan.allow_lists,
            preprocessing: if is_our_target { scan.preprocessing } else { Preprocessing::default() },
        }
    }
}

impl<'a> Scan<'a> {
    fn input(&mut self, path: &str) {
        let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
        let (is_header, is_source) = match self.language {
            Some(language) => (language.ends_with("header"), !language.starts_with("assembler")),
            None => (HEADER_EXTENSIONS.contains(&extension), SOURCE_EXTENSIONS.contains(&extension)),
        };
        // A precompiled header needs the flags of the sources that use it. A response file that we
        // could not read may hold anything.
        self.has_source |= is_source || is_header || path.starts_with('@');
        self.has_linker_input |= !is_header;
        self.names_engine |= path == ENGINE_PATH;
        let is_text = (is_source || is_header) && self.language != Some("ir");
        self.preprocessing.files.extend(is_text.then(|| path.into()));
    }

    fn option(&mut self, option: &'a str, mut next: impl FnMut() -> &'a str) {
        let mut value_of = |separate: &str, joined: &str| {
            if option == separate { Some(next()) } else { option.strip_prefix(joined) }
        };
        if let Some(language) = value_of("-x", "-x").or_else(|| value_of("--language", "--language=")) {
            self.language = Some(language).filter(|&language| language != "none");
        } else if let Some(target) = value_of("-target", "--target=") {
            self.is_other_target =
                !(target.starts_with("x86_64") && target.contains("linux") && !target.ends_with("x32"));
        } else if let Some(library) = value_of("-l", "-l") {
            self.has_linker_input = true;
            self.names_libc |= library == "c";
            self.names_engine |= library == "FuzzingEngine";
        } else if let Some(definition) = value_of("-D", "-D").or_else(|| option.strip_prefix("-Wp,-D")) {
            self.preprocessing.macros.push((definition.split(['=', '(']).next().unwrap_or_default().into(), true));
        } else if let Some(name) = value_of("-U", "-U") {
            self.preprocessing.macros.push((name.into(), false));
        } else if let Some(folder) = value_of("-I", "-I").or_else(|| value_of("-iquote", "-iquote")) {
            self.preprocessing.folders.push(folder.into());
        } else if let Some(file) = value_of("-include", "--include=") {
            self.preprocessing.files.push(file.into());
        } else if let Some(list) = option.strip_prefix("-fsanitize-coverage-ignorelist=") {
            self.ignore_lists.push(list.into());
        } else if let Some(list) = option.strip_prefix("-fsanitize-coverage-allowlist=") {
            self.allow_lists.push(list.into());
        } else if let Some(words) = value_of("-Xlinker", "-Wl,") {
            self.has_linker_input = true;
            self.links_no_program |= words.split(',').any(|word| LINK_A_PART.contains(&word));
        } else if let Some(library) = value_of("--stdlib", "--stdlib=").or_else(|| option.strip_prefix("-stdlib=")) {
            self.uses_libcxx = library == "libc++";
        } else if let Some(root) = value_of("--sysroot", "--sysroot=") {
            self.installation.push(format!("--sysroot={root}"));
        } else if option.starts_with("--gcc-toolchain=") || option.starts_with("--gcc-install-dir=") {
            self.installation.push(option.into());
        } else if let Some(list) = option.strip_prefix("-fsanitize=") {
            self.set_sanitizers(list, true);
        } else if let Some(list) = option.strip_prefix("-fno-sanitize=") {
            self.set_sanitizers(list, false);
        } else if TAKE_A_VALUE.contains(&option) {
            next();
        } else if matches!(option, "-m16" | "-m32" | "-mx32" | "-m64") {
            self.is_other_width = option != "-m64";
        } else {
            self.makes_no_code |= MAKE_NO_CODE.contains(&option);
            self.links_no_program |= STOP_BEFORE_LINKING.contains(&option) || LINK_A_PART.contains(&option);
            self.omits_cxx_library |= option == "-nostdlib++";
            self.omits_default_libraries |= matches!(option, "-nostdlib" | "-nodefaultlibs" | "-nolibc");
        }
    }

    fn set_sanitizers(&mut self, list: &str, is_on: bool) {
        for name in list.split(',') {
            match name {
                "fuzzer" => self.fuzzer = is_on,
                "fuzzer-no-link" => self.fuzzer_no_link = is_on,
                "address" => self.checks_addresses = is_on,
                "all" if !is_on => [self.fuzzer, self.fuzzer_no_link, self.checks_addresses] = [false; 3],
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(line: &str) -> Request {
        Request::of(&line.split_whitespace().map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn the_line_says_whether_clang_compiles_and_links() {
        for (line, compiles, links_program) in [
            ("a.c", true, true),
            ("a.o -lm -o a.c", false, true),
            ("-x c -", true, true),
            ("-c a.cpp -MD -MF a.d", true, false),
            ("-c a.S", false, false),
            ("-xassembler-with-cpp a.c -x none b.o", false, true),
            ("-x c++-header all.cpp -o all.pch", true, false),
            ("-E a.c", false, false),
            ("a.c -Xlinker -E -Xclang -S", true, true),
            ("-v -o out -I include", false, false),
            ("-shared a.o", false, false),
            ("a.o -Wl,-soname,x,-shared", false, false),
            ("-r a.o b.o", false, false),
            ("-nostdlib a.c", true, false),
            ("-nostdlib crt1.o a.o -l c", false, true),
            ("-m32 a.c", false, false),
            ("--target=aarch64-linux-gnu a.c", false, false),
            ("-target x86_64-pc-linux-gnu -- -c.c", true, true),
        ] {
            let found = request(line);
            assert_eq!((found.compiles, found.links_program), (compiles, links_program), "{line}");
        }
    }

    #[test]
    fn the_line_says_what_is_preprocessed() {
        let found = request("-c a.c b.S -I inc -iquotemine -include first.h -DA=1 -D B(x)=x -UA -o c.c").preprocessing;
        assert_eq!([found.defines("A"), found.defines("B"), found.defines("C")], [Some(false), Some(true), None]);
        assert_eq!([found.files, found.folders], [["a.c", "first.h"], ["inc", "mine"]]);
    }

    #[test]
    fn the_last_word_on_a_sanitizer_counts() {
        assert!(request("-fsanitize=address,fuzzer -fno-sanitize=address").wants_fuzzer);
        assert!(request("-fno-sanitize=all -fsanitize=fuzzer-no-link").wants_fuzzer);
        assert!(!request("-fsanitize=fuzzer -fno-sanitize=all").wants_fuzzer);
    }
}
