package ash;
record Ash(int age) {
    /** Checks the age of the ash. */ Ash { check(age); }
    /** {@summary Names the ash etc. in full.} More. */ String ashName() { return """
        tall tree"""; }
    /** Gives the height of the ash. */ int ashHeight() { return age; }
    /// Gives the girth of the ash.
    int ashGirth() { return age; }
}
