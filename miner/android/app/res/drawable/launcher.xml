<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="48dp" android:height="48dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:fillColor="#0b5cad" android:pathData="M0,0h24v24H0z" />
  <path android:fillColor="#fff" android:pathData="M4,5h16v3h-2l1,11h-3L15,8H9L8,19H5L6,8H4z" />
</vector>
