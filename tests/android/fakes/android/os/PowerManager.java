package android.os;

public class PowerManager {
    public volatile int thermalStatus;
    public volatile boolean isAwake;

    public class WakeLock {
        public void setReferenceCounted(boolean isCounted) {}

        public void acquire() {
            isAwake = true;
        }

        public void release() {
            isAwake = false;
        }
    }

    public WakeLock newWakeLock(int level, String tag) {
        return new WakeLock();
    }

    public int getCurrentThermalStatus() {
        Build.require(29);
        return thermalStatus;
    }
}
