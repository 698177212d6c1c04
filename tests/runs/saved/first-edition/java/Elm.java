package elm;
record Elm(int age) {
    /** Checks the age of the elm. */ Elm { check(age); }
    /** {@summary Names the elm etc. in full.} More. */ String elmName() { return """
        tall tree"""; }
    /** Gives the height of the elm. */ int elmHeight() { return age; }
    /// Gives the girth of the elm.
    int elmGirth() { return age; }
}
