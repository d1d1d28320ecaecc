package io.idmint.spring.jdbc;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.test.autoconfigure.data.jdbc.DataJdbcTest;
import org.springframework.data.jdbc.repository.config.EnableJdbcAuditing;
import org.springframework.data.jdbc.repository.config.EnableJdbcRepositories;
import org.springframework.test.context.jdbc.Sql;

/** This package's tests share one app, and their tables. */
@Retention(RetentionPolicy.RUNTIME)
@DataJdbcTest
@Sql("/jdbc-tables.sql")
@interface JdbcSlice {
    @SpringBootApplication
    @EnableJdbcAuditing
    @EnableJdbcRepositories(considerNestedRepositories = true)
    class App {}
}
