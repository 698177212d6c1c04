package p0; class A {
/** Returns the snlfgbb of this thing. More. */ int getSnlfgbb() { return count; }
/** Sets the bdrnslm to a value. */ void setBdrnslm(int value) { count = value; }
}