package android.content;

import java.util.HashMap;
import java.util.Map;

public class Intent {
    public final Map<String, Object> extras = new HashMap<>();
    private String action;

    public Intent(Context context, Class<?> receiver) {}

    public Intent setAction(String newAction) {
        action = newAction;
        return this;
    }

    public String getAction() {
        return action;
    }

    public int getIntExtra(String name, int usual) {
        return (Integer) extras.getOrDefault(name, usual);
    }

    public boolean getBooleanExtra(String name, boolean usual) {
        return (Boolean) extras.getOrDefault(name, usual);
    }
}
