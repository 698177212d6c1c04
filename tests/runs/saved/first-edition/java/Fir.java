package fir;
record Fir(int age) {
    /** Checks the age of the fir. */ Fir { check(age); }
    /** {@summary Names the fir etc. in full.} More. */ String firName() { return """
        tall tree"""; }
    /** Gives the height of the fir. */ int firHeight() { return age; }
    /// Gives the girth of the fir.
    int firGirth() { return age; }
}
