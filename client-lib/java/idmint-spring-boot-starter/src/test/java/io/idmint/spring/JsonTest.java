package io.idmint.spring;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.annotation.JsonFormat;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.Module;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.annotations.SerializedName;
import java.math.BigInteger;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import tools.jackson.databind.JacksonModule;
import tools.jackson.databind.json.JsonMapper;

class JsonTest {
    static final long SAFE = (1L << 53) - 1;

    record Own(long id) {}

    record Reference(Long userId) {}

    record Renamed(
            @JsonProperty("user_id") @SerializedName("user_id")
            long user) {}

    record Annotated(@IdMintId long number) {}

    record Listed(List<Long> itemIds) {}

    record Arrayed(long[] ids) {}

    record Big(BigInteger id, BigInteger total) {}

    record Amount(long paid) {}

    record Counted(Map<Long, Long> stockByItemId) {}

    record Wrapper<T>(T data) {}

    record KeptNumber(
            @JsonFormat(shape = JsonFormat.Shape.NUMBER) long id) {}

    record KeptString(
            @JsonFormat(shape = JsonFormat.Shape.STRING) long total) {}

    static Stream<Arguments> values() {
        return Stream.of(
                Arguments.of(new Own(1), "{'id':'1'}"),
                Arguments.of(new Reference(1L), "{'userId':'1'}"),
                Arguments.of(new Reference(null), "{'userId':null}"),
                Arguments.of(new Renamed(1), "{'user_id':'1'}"),
                Arguments.of(new Annotated(1), "{'number':'1'}"),
                Arguments.of(new Listed(List.of(1L)), "{'itemIds':['1']}"),
                Arguments.of(new Arrayed(new long[] {1}), "{'ids':['1']}"),
                Arguments.of(new Big(BigInteger.ONE, BigInteger.TEN), "{'id':'1','total':10}"),
                Arguments.of(List.of(BigInteger.TWO.pow(64)), "['18446744073709551616']"),
                Arguments.of(new Amount(SAFE), "{'paid':9007199254740991}"),
                Arguments.of(new Counted(Map.of(1L, 5L)), "{'stockByItemId':{'1':5}}"),
                Arguments.of(new Wrapper<>(SAFE + 1), "{'data':'9007199254740992'}"),
                Arguments.of(Map.of("x", -SAFE - 1), "{'x':'-9007199254740992'}"),
                Arguments.of(new long[] {1, SAFE + 1}, "[1,'9007199254740992']"));
    }

    static Stream<Arguments> jacksonFormats() {
        return Stream.of(
                Arguments.of(new KeptNumber(SAFE + 1), "{'id':9007199254740992}"),
                Arguments.of(new KeptString(1), "{'total':'1'}"));
    }

    @ParameterizedTest
    @MethodSource({"values", "jacksonFormats"})
    void bothJacksonsWriteIdsAsStrings(Object value, String json) {
        Apps.IN_MEMORY.withPropertyValues("idmint.json.ids-as-strings=true").run(app -> {
            var jackson2 = new ObjectMapper().registerModule(app.getBean(Module.class));
            var jackson3 = JsonMapper.builder()
                    .addModule(app.getBean(JacksonModule.class))
                    .build();
            assertThat(List.of(jackson2.writeValueAsString(value), jackson3.writeValueAsString(value)))
                    .containsOnly(json.replace('\'', '"'));
        });
    }

    @ParameterizedTest
    @MethodSource("values")
    void soDoesGson(Object value, String json) {
        Gson gson = GsonConfiguration.idMintGsonLibrary()
                .withIds()
                .apply(new GsonBuilder().serializeNulls().create());
        assertThat(gson.toJson(value)).isEqualTo(json.replace('\'', '"'));
    }

    @Test
    void itIsOffByDefault() {
        Apps.IN_MEMORY.run(app -> assertThat(app).doesNotHaveBean(Module.class).doesNotHaveBean(JacksonModule.class));
    }
}
