<?xml version="1.0" encoding="utf-8"?>
<resources>
  <!-- The service type "specialUse" of Android 14, whose name Debian's aapt2 does not know. -->
  <integer name="special_use">0x40000000</integer>
  <style name="Theme" parent="android:Theme.Material.Light.NoActionBar">
    <item name="android:windowLightStatusBar">true</item>
    <item name="android:statusBarColor">#f3f4f6</item>
    <item name="android:windowBackground">@color/ground</item>
  </style>
  <color name="ground">#f3f4f6</color>
</resources>
