//! Builds the shim over the system's pugixml (Debian: `libpugixml-dev`).

fn main() {
    println!("cargo::rerun-if-changed=src/pugixml.cpp");
    cc::Build::new()
        .cpp(true)
        .opt_level(3)
        .file("src/pugixml.cpp")
        .compile("pugixml_shim");
    println!("cargo::rustc-link-lib=pugixml");
}
