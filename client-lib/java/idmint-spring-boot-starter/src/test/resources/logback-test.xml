<!-- Several tests make a start fail on purpose, and a test that fails shows its own exception. -->
<configuration>
  <root level="OFF"/>
</configuration>
