<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="adit.miner">
  <!-- For the user's pools, and for the page on 127.0.0.1. -->
  <uses-permission android:name="android.permission.INTERNET" />
  <!-- To mine with the screen off, under a notification. -->
  <uses-permission android:name="android.permission.WAKE_LOCK" />
  <uses-permission android:name="android.permission.FOREGROUND_SERVICE" />
  <uses-permission android:name="android.permission.FOREGROUND_SERVICE_SPECIAL_USE" />
  <uses-permission android:name="android.permission.POST_NOTIFICATIONS" />

  <!-- An app may run a file only from the folder into which Android extracts its libraries. -->
  <application
      android:label="adit"
      android:icon="@drawable/launcher"
      android:theme="@style/Theme"
      android:allowBackup="false"
      android:extractNativeLibs="true"
      android:networkSecurityConfig="@xml/network">
    <!-- A WebView would otherwise report its use to its maker, and ask it about the page's address. -->
    <meta-data android:name="android.webkit.WebView.MetricsOptOut" android:value="true" />
    <meta-data android:name="android.webkit.WebView.EnableSafeBrowsing" android:value="false" />

    <!-- Turning the phone must not reload the page, which would lose what is being typed. -->
    <activity
        android:name=".MainActivity"
        android:exported="true"
        android:launchMode="singleTask"
        android:windowSoftInputMode="adjustResize"
        android:configChanges="orientation|screenSize|smallestScreenSize|screenLayout|keyboard|keyboardHidden">
      <intent-filter>
        <action android:name="android.intent.action.MAIN" />
        <category android:name="android.intent.category.LAUNCHER" />
      </intent-filter>
    </activity>

    <service
        android:name=".MinerService"
        android:exported="false"
        android:foregroundServiceType="@integer/special_use" />
  </application>
</manifest>
