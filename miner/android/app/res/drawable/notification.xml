<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:fillColor="#fff" android:pathData="M4,5h16v3h-2l1,11h-3L15,8H9L8,19H5L6,8H4z" />
</vector>
