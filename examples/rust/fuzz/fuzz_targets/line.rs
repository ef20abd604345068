#![no_main]

libfuzzer_sys::fuzz_target!(|line: &str| {
    std::hint::black_box(settings::read_line(line));
});
