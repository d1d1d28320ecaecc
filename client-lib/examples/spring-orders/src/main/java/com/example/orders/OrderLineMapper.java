package com.example.orders;

import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import org.apache.ibatis.annotations.Mapper;

@Mapper
interface OrderLineMapper extends BaseMapper<OrderLine> {}
