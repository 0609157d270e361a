<?xml version="1.0" encoding="utf-8"?>
<resources>
  <!-- A WebView shows the dark page when the app's theme is dark. -->
  <style name="Theme" parent="android:Theme.Material.NoActionBar">
    <item name="android:windowBackground">@color/ground</item>
  </style>
  <color name="ground">#101215</color>
</resources>
