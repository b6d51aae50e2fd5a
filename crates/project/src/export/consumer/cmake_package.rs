//! `lib/cmake/NAME/`: a package for `find_package`, with its version file.

use gpukiln_base::{Os, Version};

use super::{Files, Item, Offer, Package};

pub fn files(package: &Package<'_>) -> Files {
    let (name, version) = (package.about.name.as_str(), package.about.version());
    let number = Version::leading(version).unwrap_or_else(|| Version::new(&[0]));
    let targets: String = package.offers.iter().map(|offer| targets(package, offer)).collect();
    let config =
        include_str!("config.cmake").replace("@NAME@", name).replace("@TARGETS@\n", &targets);
    let version = include_str!("version.cmake")
        .replace("@VERSION@", &number.to_string())
        .replace("@MAJOR@", &number.major().to_string());
    let stem = format!("lib/cmake/{name}/{name}Config");
    Files::from([
        (format!("{stem}.cmake").into(), config),
        (format!("{stem}Version.cmake").into(), version),
    ])
}

fn targets(package: &Package<'_>, offer: &Offer<'_>) -> String {
    let name = format!("{}::{}", package.about.name, offer.name);
    let statically = offer
        .statically
        .as_ref()
        .map(|line| target(package, offer, &format!("{name}_static"), line));
    target(package, offer, &name, &offer.usual) + &statically.unwrap_or_default()
}

fn target(package: &Package<'_>, offer: &Offer<'_>, name: &str, line: &[Item]) -> String {
    let in_lib = |file: &str| format!("${{_gpukiln_prefix}}/lib/{}", escape(file));
    let mut properties = Vec::new();
    let (kind, rest) = match (offer.library, line) {
        (Some(library), [Item::File(file), rest @ ..])
            if library.archive.as_ref() == Some(file) =>
        {
            properties.push(("IMPORTED_LOCATION", in_lib(file)));
            ("STATIC", rest)
        }
        (Some(library), [Item::File(_), rest @ ..]) if library.shared.is_some() => {
            let loader = if package.os == Os::Macos { "@rpath/" } else { "" };
            properties
                .extend(library.shared.iter().map(|file| ("IMPORTED_LOCATION", in_lib(file))));
            let soname = library.soname.iter().map(|soname| format!("{loader}{soname}"));
            properties.extend(soname.map(|soname| ("IMPORTED_SONAME", soname)));
            ("SHARED", rest)
        }
        _ => ("INTERFACE", line),
    };
    let links = rest.iter().map(|item| match item {
        Item::File(file) => in_lib(file),
        // CMake hands a flag to the shell as it is. The file follows so that a change to it is seen.
        Item::Whole(file) => {
            format!("{};{}", package.whole(&format!("\\\"{}\\\"", in_lib(file))), in_lib(file))
        }
        Item::Own(name) => {
            let lib = in_lib("");
            format!("-L\\\"{lib}\\\" -Wl,-rpath,\\\"{lib}\\\" -l{}", escape(name))
        }
        Item::Name(name) => format!("-l{}", escape(name)),
        Item::Framework(name) => format!("-framework {}", escape(name)),
        Item::Flag(flag) => escape(flag),
    });
    // As options, because CMake drops a definition that has parameters or a `#`.
    let defines = offer.defines.iter().map(|define| escape(&format!("-D{define}")));
    let for_host = |flag: &String| format!("$<$<NOT:$<COMPILE_LANGUAGE:CUDA>>:{}>", escape(flag));
    let options = defines.chain(offer.flags.iter().map(for_host));
    properties.extend([
        ("INTERFACE_INCLUDE_DIRECTORIES", "${_gpukiln_include}".to_owned()),
        ("INTERFACE_COMPILE_OPTIONS", options.collect::<Vec<_>>().join(";")),
        ("INTERFACE_LINK_LIBRARIES", links.collect::<Vec<_>>().join(";")),
    ]);
    let properties = properties.iter().filter(|(_, value)| !value.is_empty());
    let properties: String =
        properties.map(|(key, value)| format!("\n    {key} \"{value}\"")).collect();
    format!(
        "\nif(NOT TARGET {name})\n  add_library({name} {kind} IMPORTED)\n  \
         set_target_properties({name} PROPERTIES{properties})\nendif()\n"
    )
}

/// Text for one element of a quoted list, in which generator expressions are evaluated.
fn escape(text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('"', "\\\"").replace(';', "\\;");
    text.replace('$', "\\$").replace("\\$<", "$<1:$><")
}
