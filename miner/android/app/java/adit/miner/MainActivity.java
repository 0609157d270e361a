package adit.miner;

import android.app.Activity;
import android.content.Intent;
import android.os.Build;
import android.os.Bundle;
import android.view.View;
import android.webkit.JavascriptInterface;
import android.webkit.RenderProcessGoneDetail;
import android.webkit.WebChromeClient;
import android.webkit.WebView;
import android.webkit.WebViewClient;
import android.widget.Button;
import android.widget.LinearLayout;
import android.widget.TextView;

/** Shows the miner's page, and above it what has gone wrong with the miner, if anything has. */
public final class MainActivity extends Activity {
    /** From this version on, an app has to ask before it shows notifications. */
    private static final int ANDROID_13 = 33;
    /** An intent has to fit into a megabyte, together with all else that the app is sending. */
    private static final int MAX_SHARED_CHARS = 100_000;

    private TextView message;
    private Button button;
    private LinearLayout layout;
    private WebView page;
    private String shownLink;
    private boolean isInFront;

    private final Runnable viewer = new Runnable() {
        @Override
        public void run() {
            show();
        }
    };

    /** What the page's script may call. */
    public final class Bridge {
        @JavascriptInterface
        public void share(String report) {
            Intent intent = new Intent(Intent.ACTION_SEND)
                    .setType("text/plain")
                    .putExtra(Intent.EXTRA_SUBJECT, "adit on " + Build.MODEL)
                    .putExtra(Intent.EXTRA_TEXT, Build.MANUFACTURER + " " + Build.MODEL + ", Android "
                            + Build.VERSION.RELEASE + "\n\n"
                            + report.substring(0, Math.min(report.length(), MAX_SHARED_CHARS)));
            startActivity(Intent.createChooser(intent, "Share the report"));
        }
    }

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        int padding = Math.round(16 * getResources().getDisplayMetrics().density);
        message = new TextView(this);
        message.setPadding(padding, padding, padding, padding);
        message.setTextIsSelectable(true);
        button = new Button(this);
        button.setOnClickListener(new View.OnClickListener() {
            @Override
            public void onClick(View view) {
                Screen.show(Screen.link, null);
                tellService(MinerService.OPEN);
            }
        });

        layout = new LinearLayout(this);
        layout.setOrientation(LinearLayout.VERTICAL);
        // From Android 15 on, an app is drawn beneath the system's bars unless it makes room for them.
        layout.setFitsSystemWindows(true);
        layout.addView(message);
        layout.addView(button);
        addPage();
        setContentView(layout);

        Screen.viewer = viewer;
        show();
        if (Build.VERSION.SDK_INT >= ANDROID_13 && saved == null) {
            requestPermissions(new String[] {"android.permission.POST_NOTIFICATIONS"}, 0);
        }
    }

    @Override
    protected void onResume() {
        super.onResume();
        isInFront = true;
        page.onResume();
        show();
        if (Screen.message == null) {
            tellService(MinerService.OPEN);
        }
    }

    @Override
    protected void onPause() {
        isInFront = false;
        page.onPause();
        super.onPause();
    }

    @Override
    protected void onDestroy() {
        if (Screen.viewer == viewer && !isChangingConfigurations()) {
            tellService(MinerService.LEAVE);
        }
        if (Screen.viewer == viewer) {
            Screen.viewer = null;
        }
        page.destroy();
        super.onDestroy();
    }

    @SuppressWarnings("deprecation")
    private void addPage() {
        WebView view = new WebView(this);
        view.getSettings().setJavaScriptEnabled(true);
        view.getSettings().setAllowFileAccess(false);
        view.getSettings().setAllowContentAccess(false);
        view.addJavascriptInterface(new Bridge(), "aditApp");
        // Without one of these, the page's `confirm` always gets a no.
        view.setWebChromeClient(new WebChromeClient());
        view.setWebViewClient(new WebViewClient() {
            /** The page has no links, so the WebView never leaves it. */
            @Override
            public boolean shouldOverrideUrlLoading(WebView unused, String url) {
                return true;
            }

            /** From Android 8 on, the whole app is killed with the page's process unless this is here. */
            public boolean onRenderProcessGone(WebView gone, RenderProcessGoneDetail unused) {
                layout.removeView(gone);
                gone.destroy();
                if (!isDestroyed()) {
                    addPage();
                    show();
                }
                return true;
            }
        });
        layout.addView(view, new LinearLayout.LayoutParams(LinearLayout.LayoutParams.MATCH_PARENT, 0, 1));
        page = view;
        shownLink = null;
    }

    private void tellService(String action) {
        try {
            startService(new Intent(this, MinerService.class).setAction(action));
        } catch (IllegalStateException inBackground) {
            // Android allows this only to an app that is in front or has a foreground service. So the
            // service is not running, and the button is there to try again.
            show();
        }
    }

    private void show() {
        String link = Screen.link;
        message.setText(Screen.message == null ? "The miner is not running." : Screen.message);
        button.setText(link == null ? "Open the miner" : "OK");
        int visibility = link == null || Screen.message != null ? View.VISIBLE : View.GONE;
        message.setVisibility(visibility);
        button.setVisibility(visibility);
        page.setVisibility(link == null ? View.INVISIBLE : View.VISIBLE);
        // Some drivers finish no work while the screen is off, which a test would report as their fault.
        layout.setKeepScreenOn(Screen.isTesting);
        if (isInFront && (link == null ? shownLink != null : !link.equals(shownLink))) {
            page.loadUrl(link == null ? "about:blank" : link);
            shownLink = link;
        }
    }
}
