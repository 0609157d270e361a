package android.webkit;

/** This class came with API 26, and Debian's library ends at 23. The file only names it, and is not put into the APK. */
public abstract class RenderProcessGoneDetail {}
