<?xml version="1.0" encoding="utf-8"?>
<!-- The WebView may load the miner's page over plain HTTP, and nothing else. -->
<network-security-config>
  <base-config cleartextTrafficPermitted="false" />
  <domain-config cleartextTrafficPermitted="true">
    <domain includeSubdomains="false">127.0.0.1</domain>
  </domain-config>
</network-security-config>
