# shellcheck shell=bash
# The tools that make and check an APK: those of Google's SDK if ANDROID_HOME is set, and else Debian's.
# It defines the commands aapt2, dex, zipalign and apksigner, and the paths `android_jar` and `framework`.

# shellcheck source=/dev/null
. "$(dirname "${BASH_SOURCE[0]}")/../../tests/cross/common.sh"
: "${cross:?}"
min_sdk=24

newest() {
  printf '%s\n' "$@" | sort -V | tail -n 1
}

if [[ ${ANDROID_HOME:-} ]]; then
  build_tools=$(newest "$ANDROID_HOME"/build-tools/*)
  android_jar=$(newest "$ANDROID_HOME"/platforms/*/android.jar)
  framework=$android_jar
  if [[ ! -x $build_tools/aapt2 || ! -f $android_jar ]]; then
    echo "the SDK in $ANDROID_HOME lacks build tools or a platform: run sdkmanager 'build-tools;35.0.0' 'platforms;android-35'" >&2
    exit 1
  fi
  PATH=$build_tools:$PATH

  # dex CLASS_FOLDER OUT_FOLDER
  dex() {
    find "$1" -name '*.class' -exec d8 --release --min-api $min_sdk --lib "$android_jar" --output "$2" {} +
  }
else
  install_packages apksigner zipalign zip python3
  command -v javac >/dev/null || install_packages default-jdk-headless
  # Debian 12's aapt2 is too old, and it has neither dx nor Android's library.
  suite=trixie unpack aapt amd64 aapt android-framework-res
  suite=bullseye unpack dx amd64 dalvik-exchange libandroid-23-java
  android_jar=$cross/dx/usr/lib/android-sdk/platforms/android-23/android.jar
  # shellcheck disable=SC2034
  framework=$cross/aapt/usr/share/android-framework-res/framework-res.apk

  # It needs the C library of its own release.
  aapt2() {
    local libraries=$cross/aapt/usr/lib/x86_64-linux-gnu
    "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries:$libraries/android:$cross/aapt/usr/lib/7zip" \
      "$cross/aapt/usr/bin/aapt2" "$@"
  }

  dex() {
    java -cp "$cross/dx/usr/share/java/com.android.dx.jar" com.android.dx.command.Main \
      --dex --min-sdk-version=$min_sdk --output="$2/classes.dex" "$1"
  }
fi
