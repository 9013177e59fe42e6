<?xml version="1.0"?>
<!-- Tells Maven which jars scalafmt needs. Keep the version as in scalafmt.conf. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>actstore</groupId>
  <artifactId>scalafmt</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.scalameta</groupId>
      <artifactId>scalafmt-cli_2.13</artifactId>
      <version>3.7.17</version>
      <exclusions>
        <exclusion><groupId>org.scalameta</groupId><artifactId>testkit_2.13</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
