package yew;
record Yew(int age) {
    /** Checks the age of the yew. */ Yew { check(age); }
    /** {@summary Names the yew etc. in full.} More. */ String yewName() { return """
        tall tree"""; }
    /** Gives the height of the yew. */ int yewHeight() { return age; }
    /// Gives the girth of the yew.
    int yewGirth() { return age; }
}
