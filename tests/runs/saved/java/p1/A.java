package p1; class A {
/** Returns the tpnmmtf of this thing. More. */ int getTpnmmtf() { return count; }
/** Sets the rnbksmb to a value. */ void setRnbksmb(int value) { count = value; }
}