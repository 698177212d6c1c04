import module java.base;
class Newer { /** Is in a newer file. */ void newer() {} }
