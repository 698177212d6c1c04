package p2; class A {
/** Returns the ppsdcsb of this thing. More. */ int getPpsdcsb() { return count; }
/** Sets the mcflkkb to a value. */ void setMcflkkb(int value) { count = value; }
}