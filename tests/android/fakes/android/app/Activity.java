package android.app;

/** The service only names the activity, in an intent. */
public class Activity {}
