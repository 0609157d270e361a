package android.os;

public class Build {
    public static class VERSION {
        public static int SDK_INT;
    }

    /** Fails as a call does on a version of Android that does not have it. */
    public static void require(int level) {
        if (VERSION.SDK_INT < level) {
            throw new NoSuchMethodError("this came with API " + level);
        }
    }
}
