//! Finds the macros whose missing definitions made a shader fail to compile, and tells the user how to define them.
//!
//! Engines and build scripts often supply names such as `TILE` or `A_TYPE`, and a compiler knows only that the name is
//! undeclared. A name counts as a macro if it is written in capitals, so a misspelt variable gets no such advice.

use indexmap::IndexSet;

use super::tokens;

/// The text before and after the name, in each compiler's message for an undeclared identifier.
const UNDECLARED_PATTERNS: [(&str, &str); 10] = [
    // shaderc, for GLSL and HLSL.
    ("'", "' : undeclared identifier"),
    ("'", "' : unknown variable"),
    ("'", "' : no matching overloaded function found"),
    // dxc.
    ("use of undeclared identifier '", "'"),
    ("unknown type name '", "'"),
    // slangc.
    ("undefined identifier '", "'"),
    // naga.
    ("no definition in scope for identifier: `", "`"),
    // Tint.
    ("unresolved value '", "'"),
    ("unresolved type '", "'"),
    ("unresolved call target '", "'"),
];
/// What shaderc says when it meets an unknown type. Neither message names the type.
const SYNTAX_ERRORS: [&str; 2] = ["syntax error", "HLSL parsing failed"];
/// The most names that the advice lists.
const LISTED_NAMES: usize = 8;

/// The sentence that says how to define `name`, without a capital or a full stop.
pub fn how_to_define(name: &str) -> String {
    format!(
        "add -D {name}=VALUE on the command line, or `defines = {{ {name} = … }}` in a bench file's pass or a list of variants"
    )
}

/// A line of advice to append to a compiler's `message`, with its leading line break. It is empty if no undefined macro
/// explains the message.
///
/// `preprocessed` is the shader's text after preprocessing. Only shaderc's messages need it.
pub fn advice(message: &str, preprocessed: Option<&str>) -> String {
    let names = find(message, preprocessed);
    if names.is_empty() { String::new() } else { format!("\n{}", describe(&names)) }
}

/// The error message for preprocessed HLSL whose `[numthreads(…)]` has an undefined macro as an argument.
///
/// shaderc crashes on such a shader, and so leaves no message to give advice on.
#[cfg(any(test, feature = "glsl"))]
pub fn in_numthreads(preprocessed: &str) -> Option<String> {
    let code = code_tokens(preprocessed);
    let mut names = IndexSet::new();
    for start in 0..code.len() {
        let ["[", "numthreads", "(", rest @ ..] = &code[start..] else { continue };
        let arguments = rest.iter().copied().take_while(|&token| token != "]");
        names.extend(arguments.filter(|name| looks_like_macro(name) && !is_declared(name, &code)));
    }
    if names.is_empty() { None } else { Some(describe(&names)) }
}

/// The undefined macros that `message` names, and then those that it only hints at.
fn find<'a>(message: &'a str, preprocessed: Option<&'a str>) -> IndexSet<&'a str> {
    let code = code_tokens(preprocessed.unwrap_or_default());
    let mut names: IndexSet<&str> = message.lines().filter_map(undeclared_name).collect();
    if SYNTAX_ERRORS.iter().any(|error| message.contains(error)) {
        names.extend(names_used_as_types(&code));
    }
    names.retain(|name| looks_like_macro(name) && !is_declared(name, &code));
    names
}

/// The identifier that one line of a compiler's message calls undeclared.
fn undeclared_name(line: &str) -> Option<&str> {
    for (before, after) in UNDECLARED_PATTERNS {
        for (start, _) in line.match_indices(before) {
            let rest = &line[start + before.len()..];
            let (name, tail) = rest.split_at(rest.find(|c| !is_in_identifier(c)).unwrap_or(rest.len()));
            if tail.starts_with(after) {
                return Some(name);
            }
        }
    }
    None
}

/// The identifiers that stand where only a type or qualifier can, as `T` does in `T data[]` and in `Buffer<T>`.
fn names_used_as_types<'a>(code: &[&'a str]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for (index, &name) in code.iter().enumerate() {
        let (previous, next) = neighbours(code, index);
        let is_member_or_semantic = matches!(previous, "." | ":");
        let is_template_argument = previous == "<" && matches!(next, ">" | ",");
        if is_template_argument || (is_identifier(next) && !is_member_or_semantic) {
            names.push(name);
        }
    }
    names
}

/// Whether the shader itself declares `name`, as in `struct AABB {`, `uint COUNT;` or `N = 4`.
fn is_declared(name: &str, code: &[&str]) -> bool {
    let declares = |index: usize| {
        let (previous, next) = neighbours(code, index);
        let is_assigned = next == "=" && code.get(index + 2) != Some(&"=");
        let follows_type = is_identifier(previous) && !matches!(previous, "return" | "else" | "case");
        is_assigned || (follows_type && matches!(next, ";" | "," | "[" | "(" | ")" | "{" | ":"))
    };
    (0..code.len()).any(|index| code[index] == name && declares(index))
}

/// The tokens before and after the one at `index`. Each is empty at its end of the text.
fn neighbours<'a>(code: &[&'a str], index: usize) -> (&'a str, &'a str) {
    let previous = code[..index].last().copied().unwrap_or_default();
    let next = code.get(index + 1).copied().unwrap_or_default();
    (previous, next)
}

/// The tokens of preprocessed text, without its directives and string literals.
fn code_tokens(preprocessed: &str) -> Vec<&str> {
    let lines = preprocessed.lines().filter(|line| !line.trim_start().starts_with('#'));
    let outside_strings = lines.flat_map(|line| line.split('"').step_by(2));
    outside_strings.flat_map(tokens).collect()
}

fn is_in_identifier(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn is_identifier(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// Whether a token is an identifier in capitals, as macros are by convention.
fn looks_like_macro(token: &str) -> bool {
    is_identifier(token) && token.contains(char::is_uppercase) && !token.contains(char::is_lowercase)
}

/// Names the macros, of which there is at least one, and says how to define the first.
fn describe(names: &IndexSet<&str>) -> String {
    let remedy = how_to_define(names[0]);
    if names.len() == 1 {
        return format!("`{}` is not defined. If it is a macro, {remedy}", names[0]);
    }

    let mut listed: Vec<String> = names.iter().take(LISTED_NAMES).map(|name| format!("`{name}`")).collect();
    if names.len() > LISTED_NAMES {
        listed.push(format!("{} more", names.len() - LISTED_NAMES));
    }
    let last = listed.pop().unwrap_or_default();
    format!("{} and {last} are not defined. If they are macros, define each: {remedy}", listed.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    const GLSL_SYNTAX_ERROR: &str = "b.comp:3: error: '' :  syntax error, unexpected IDENTIFIER";
    const NOTHING: [&str; 0] = [];

    fn found<'a>(message: &'a str, preprocessed: &'a str) -> Vec<&'a str> {
        find(message, Some(preprocessed)).into_iter().collect()
    }

    #[test]
    fn each_compiler_names_its_undeclared_identifiers() {
        for (message, name) in [
            ("a.comp:2: error: 'TILE' : undeclared identifier", "TILE"),
            ("it's/e.comp:4: error: 'D_TYPE' : no matching overloaded function found", "D_TYPE"),
            ("e.hlsl:3: error: 'BLOCK_SIZE' : unknown variable", "BLOCK_SIZE"),
            ("./a.hlsl:2:13: error: use of undeclared identifier 'TILE'", "TILE"),
            ("./d.hlsl:1:13: error: unknown type name 'A_TYPE'", "A_TYPE"),
            ("error[E30015]: undefined identifier\n  |   ^^^^^^ undefined identifier 'A_TYPE'.", "A_TYPE"),
            ("no definition in scope for identifier: `TILE`", "TILE"),
            ("unresolved value 'TILE'", "TILE"),
            ("unresolved type 'A_TYPE'", "A_TYPE"),
            ("unresolved call target 'D_TYPE'", "D_TYPE"),
        ] {
            assert_eq!(found(message, ""), [name], "{message}");
            let misspelt = message.replace(name, "cuont");
            assert_eq!(advice(&misspelt, None), "", "{misspelt}");
        }
    }

    #[test]
    fn the_advice_names_every_macro_and_both_ways_to_define_one() {
        assert_eq!(
            advice("a.comp:2: error: 'TILE' : undeclared identifier", None),
            "\n`TILE` is not defined. If it is a macro, add -D TILE=VALUE on the command line, \
             or `defines = { TILE = … }` in a bench file's pass or a list of variants"
        );
        let several = "e.comp:4: error: 'D_TYPE' : no matching overloaded function found
            e.comp:5: error: 'cuont' : undeclared identifier
            e.comp:5: error: 'BLOCK_SIZE' : undeclared identifier
            e.comp:6: error: 'BLOCK_SIZE' : undeclared identifier";
        assert!(advice(several, None).starts_with("\n`D_TYPE` and `BLOCK_SIZE` are not defined."));

        let many: String = (0..10).map(|index| format!("'N{index}' : undeclared identifier\n")).collect();
        assert!(advice(&many, None).contains("`N7` and 2 more are not defined"));
    }

    #[test]
    fn a_syntax_error_is_traced_to_the_undefined_types() {
        let glsl = "#version 450
            #pragma SOME option
            struct AABB { vec4 low; };
            layout(binding = 0) readonly buffer A { A_TYPE data_a[]; AABB box; };
            shared FLOAT_TYPE sums[4];
            D_TYPE scale(const B_TYPE x) { debugPrintfEXT(\"ERROR here\"); return D_TYPE(x); }";
        assert_eq!(found(GLSL_SYNTAX_ERROR, glsl), ["A_TYPE", "FLOAT_TYPE", "D_TYPE", "B_TYPE"]);

        let message = "b.hlsl:1: error: 'type' : Expected
            b.hlsl:1: error: 'declaration' : Expected
            b.hlsl: b.hlsl(1): error at column 25, HLSL parsing failed.";
        let hlsl = "RWStructuredBuffer<A_TYPE> a; struct V { float4 p : POSITION float x; };";
        assert_eq!(found(message, hlsl), ["A_TYPE"]);
    }

    #[test]
    fn other_mistakes_get_no_advice() {
        let missing_semicolon = "const int M = 1, N = 1; void main() { int a = N\n int b; }";
        assert_eq!(found(GLSL_SYNTAX_ERROR, missing_semicolon), NOTHING);
        assert_eq!(found(GLSL_SYNTAX_ERROR, "shared flaot x; Ligth light;"), NOTHING);

        let wrong_arguments = "a.comp:3: error: 'GGX' : no matching overloaded function found";
        assert_eq!(found(wrong_arguments, "float GGX(float a) { return a; } float b = GGX();"), NOTHING);
    }

    #[test]
    fn an_undefined_workgroup_size_is_found_before_compiling() {
        let message = in_numthreads("[numthreads(TILE, 1, 1)] void main() { f(TILE == 1); }").unwrap();
        assert!(message.contains("-D TILE=VALUE"), "{message}");
        assert_eq!(
            in_numthreads("static const uint TILE = 2; [numthreads(TILE, 0X1, 1U)] void main() {}"),
            None
        );
    }
}
