package oak;
record Oak(int age) {
    /** Checks the age of the oak. */ Oak { check(age); }
    /** {@summary Names the oak etc. in full.} More. */ String oakName() { return """
        tall tree"""; }
    /** Gives the height of the oak. */ int oakHeight() { return age; }
    /// Gives the girth of the oak.
    int oakGirth() { return age; }
}
