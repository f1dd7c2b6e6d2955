//! Recovers a declaration's name in the source from the name that a linker or compiler made up for it.

/// What WESL's linker puts between an imported name and the number of its file.
pub const WESL_SEPARATOR: &str = "_wesl";
/// What naga_oil puts between an imported name and the encoded name of its module.
const OIL_SEPARATOR: &str = "X_naga_oil_mod_X";
/// The prefix of an entry point's parameters in Slang, which gathers them in a struct.
const SLANG_PARAMETER_PREFIX: &str = "entryPointParams.";

/// A name as its source has it: `GAIN` for `GAIN_wesl1`, and `dst` for `entryPointParams.dst`.
pub fn source_name(name: &str) -> &str {
    if let Some((original, file_number)) = name.rsplit_once(WESL_SEPARATOR)
        && file_number.parse::<usize>().is_ok()
    {
        return original;
    }
    if let Some((original, _)) = name.split_once(OIL_SEPARATOR) {
        return original;
    }
    name.strip_prefix(SLANG_PARAMETER_PREFIX).unwrap_or(name)
}

/// The name to show users for `name`: its name in the source, unless another of `all_names` has the same one.
pub fn usual_name<'a, 'b>(name: &'a str, mut all_names: impl Iterator<Item = &'b str>) -> &'a str {
    let original = source_name(name);
    let is_ambiguous =
        original != name && all_names.any(|other| other != name && source_name(other) == original);
    if is_ambiguous { name } else { original }
}
